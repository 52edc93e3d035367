package winnow

import (
	"fmt"

	"github.com/winnow/winnow/internal/models"
)

// Resolved returns the options with Format, Window, Reserve and Rules filled
// in from the model. It leaves Budget as it is, and Window too if no model is
// named. The error wraps [ErrUnknownModel] if the model's window is not known
// and neither Window nor Budget is set.
func (o Options) Resolved() (Options, error) {
	if err := o.check(); err != nil {
		return o, err
	}
	model := models.Lookup(o.Model)
	r := o
	r.Format = o.format(model)
	if r.Window == 0 {
		r.Window = model.Window
	}
	if r.Window == 0 && r.Budget == 0 && r.Model != "" {
		return o, fmt.Errorf("%w: the window of %q is not known, so give a window or a budget", ErrUnknownModel, o.Model)
	}
	if r.Reserve == 0 {
		r.Reserve = r.Window / 4
		if model.Reply > 0 {
			r.Reserve = min(r.Reserve, model.Reply)
		}
	}
	if r.Budget == 0 && r.Window > 0 && r.Reserve >= r.Window {
		return o, fmt.Errorf("winnow: a reserve of %d tokens leaves no room in a window of %d", r.Reserve, r.Window)
	}
	rules := o.rules()
	r.Rules = &rules
	return r, nil
}

// check refuses values that are wrong for any model.
func (o Options) check() error {
	for _, field := range []struct {
		name  string
		value int
	}{{"Budget", o.Budget}, {"Window", o.Window}, {"Reserve", o.Reserve}, {"Overhead", o.Overhead}} {
		if field.value < 0 {
			return fmt.Errorf("winnow: %s is %d, and must not be negative", field.name, field.value)
		}
	}
	switch o.Format {
	case "", FormatAnthropic, FormatOpenAIChat, FormatOpenAIResponses, FormatGemini:
	default:
		return fmt.Errorf("winnow: unknown format %q: want %s, %s, %s or %s",
			o.Format, FormatAnthropic, FormatOpenAIChat, FormatOpenAIResponses, FormatGemini)
	}
	return nil
}

// format returns the caller's format, or else that of the model's maker.
func (o Options) format(model models.Model) Format {
	if o.Format != "" {
		return o.Format
	}
	switch model.Family {
	case models.Claude:
		return FormatAnthropic
	case models.GPT:
		return FormatOpenAIChat
	case models.Gemini:
		return FormatGemini
	}
	return ""
}

// rules returns the rules that apply.
func (o Options) rules() Rules {
	var r Rules
	if o.Rules != nil {
		r = *o.Rules
	} else {
		model := models.Lookup(o.Model)
		r = providerRules(o.format(model), model)
	}
	r.Strict = r.Strict || o.Strict
	return r
}

func providerRules(format Format, model models.Model) Rules {
	var r Rules
	switch format {
	case FormatAnthropic:
		r = Rules{NoEmptyText: true, ResultsFirst: true, SystemAfterUser: true, MaxCacheMarks: 4, UserFirst: true}
	case FormatOpenAIChat:
		r = Rules{NoSplitResponse: true, UserFirst: true}
	case FormatOpenAIResponses:
		r = Rules{LateResults: true, NoLoneThinking: true, UserFirst: true}
	case FormatGemini:
		r = Rules{NoEmpty: true, NoOpeningCall: true, UserFirst: true}
	}
	// These come from the model, and so hold behind a gateway of any format.
	r.NoPrefill = model.RefusesPrefill()
	r.ResultsLast = r.NoPrefill && format == FormatGemini
	r.BindsThinking = model.BindsThinking()
	r.ThinkingOptional = format == FormatAnthropic && !r.BindsThinking
	return r
}

// inputCap returns the model's limit on input tokens, or 0 if it has none
// apart from its window or the caller gave a window.
func (o Options) inputCap() int {
	if o.Window > 0 {
		return 0
	}
	return models.Lookup(o.Model).InputCap
}
