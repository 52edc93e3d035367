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
	rules := o.ProviderRules()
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
	if _, known := formats[o.Format]; !known {
		return fmt.Errorf("winnow: unknown format %q: want one of %s", o.Format, formatNames())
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

// ProviderRules returns the rules that apply: [Options.Rules] or else those of
// the model and the format, with [Options.Strict] added. It needs no window, so
// any model will do.
func (o Options) ProviderRules() Rules {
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

// inputCap returns the model's limit on input tokens, or 0 if it has none apart
// from its window, or the caller knows of a larger window than we do.
func (o Options) inputCap() int {
	model := models.Lookup(o.Model)
	if o.Window > model.Window {
		return 0
	}
	return model.InputCap
}
