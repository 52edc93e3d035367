package wire

import (
	"errors"
	"slices"
	"strings"

	"github.com/winnow/winnow"
	"github.com/tidwall/gjson"
)

// formats is a set of the formats that some JSON could be in.
type formats uint8

const (
	inChat formats = 1 << iota
	inAnthropic
	inResponses
	inGemini

	inAny = inChat | inAnthropic | inResponses | inGemini
)

// byPreference lists the formats in the order of their bits.
var byPreference = []winnow.Format{winnow.FormatOpenAIChat, winnow.FormatAnthropic, winnow.FormatOpenAIResponses, winnow.FormatGemini}

func (s formats) has(format winnow.Format) bool {
	return s&(1<<slices.Index(byPreference, format)) != 0
}

func (s formats) first() winnow.Format { return byPreference[slices.IndexFunc(byPreference, s.has)] }

func (s formats) settled() bool { return s&(s-1) == 0 }

// narrow takes a sign into account, unless it contradicts the earlier ones.
func (s formats) narrow(sign formats) formats {
	if s&sign == 0 {
		return s
	}
	return s & sign
}

// infer sets Format from the content.
func (r *Request) infer() error {
	could, history := inAny, r.history
	if !r.bare() {
		var err error
		if could, err = bodyFormats(r.top); err != nil {
			return err
		}
		history = r.top.get("messages")
	}
	history.ForEach(func(_, item gjson.Result) bool {
		if could.settled() {
			return false
		}
		could = could.narrow(messageFormats(new(reader).object(item)))
		return true
	})
	r.guessed = !could.settled()
	if r.guessed && history.Get("0.role").Str == "system" {
		could = could.narrow(inChat | inResponses)
	}
	if strings.Contains(r.setting("model").Str, "claude") {
		could = could.narrow(inAnthropic)
	}
	r.Format = could.first()
	return nil
}

func bodyFormats(o object) (formats, error) {
	messages, input, contents := o.has("messages"), o.has("input"), o.has("contents")
	switch {
	case messages && (input || contents) || input && contents:
		return 0, errors.New(`wire: cannot tell the format: the body has more than one of "messages", "input" and "contents"`)
	case contents:
		return inGemini, nil
	case !messages && o.has("input", "previous_response_id", "conversation"):
		return inResponses, nil
	case !messages && o.has("role", "parts"):
		return 0, errors.New("wire: found one message: want a request body or an array of messages")
	case !messages:
		return 0, errors.New(`wire: cannot tell the format: the body has none of "messages", "input" and "contents"`)
	}
	tool := o.get("tools").Get("0")
	switch {
	case o.has("system", "anthropic_version") || tool.Get("input_schema").Exists():
		return inAnthropic, nil
	case o.has("max_completion_tokens", "response_format", "stream_options", "functions") || tool.Get("function").Exists():
		return inChat, nil
	}
	return inAnthropic | inChat, nil
}

func messageFormats(o object) formats {
	could := inAny &^ inGemini
	switch role := o.str("role"); {
	case o.has("parts") || role == "model":
		return inGemini
	case role == "":
		return inResponses
	case role == "tool" || role == "function" ||
		o.has("tool_calls", "function_call", "name", "refusal", "audio", "annotations", "reasoning_content", "reasoning"):
		return inChat
	case role == "developer":
		could = inChat | inResponses
	}
	if content := o.get("content"); content.IsArray() {
		o.each(content, func(part object) { could = could.narrow(blockFormats(part)) })
	}
	if o.has("type", "phase") {
		could = could.narrow(inResponses)
	}
	return could
}

// blockFormats judges anything that is a block's Raw.
func blockFormats(o object) formats {
	switch kind := o.str("type"); kind {
	case "":
		if o.has("role", "function", "arguments") {
			return inChat
		}
		return inGemini
	case "text":
		switch {
		case o.has("citations"):
			return inAnthropic
		case o.has(breakpointKey):
			return inChat
		}
		return inAnthropic | inChat
	case "image_url", "file", "function", "custom":
		return inChat
	case "input_audio", "refusal":
		return inChat | inResponses
	case "image", "document", "thinking", "redacted_thinking", "search_result", "container_upload", "tool_reference", "tool_addition", "tool_removal":
		return inAnthropic
	case "input_text", "output_text", "input_image", "input_file", "reasoning":
		return inResponses
	default:
		switch {
		case strings.HasSuffix(kind, "tool_use") || strings.HasSuffix(kind, "tool_result"):
			return inAnthropic
		case strings.HasSuffix(kind, "_call") || strings.HasSuffix(kind, "_output"):
			return inResponses
		}
		return inAny &^ inGemini
	}
}

// formatOf infers the format that messages were decoded from.
func formatOf(messages []winnow.Message) winnow.Format {
	could := inAny
	for _, m := range messages {
		switch v := gjson.Parse(m.Raw); {
		case could.settled():
			return could.first()
		case v.IsObject():
			could = could.narrow(messageFormats(parseObject(m.Raw)))
		case v.IsArray():
			could = could.narrow(inAnthropic)
		case v.Exists():
			could = could.narrow(inAnthropic | inResponses)
		}
	}
	return could.first()
}
