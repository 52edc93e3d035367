package llm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/internal/reply"
)

// defaultMaxTokens is the reply limit for a request that gives none.
const defaultMaxTokens = 4096

// object is a JSON object in a request.
type object = map[string]any

// An answer is what a model wrote, and the provider's word for why it stopped.
type answer struct {
	text string
	stop string
}

// Summarize asks the model for a summary; the method value is a
// [winnow.Compaction.Summarizer]. A reply that is blank, refused or cut off at its length
// limit is an error, and the Summary then holds the usage alone.
func (c Client) Summarize(ctx context.Context, req winnow.SummaryRequest) (winnow.Summary, error) {
	format := cmp.Or(c.Format, winnow.FormatOpenAIChat)
	req.MaxTokens = cmp.Or(req.MaxTokens, defaultMaxTokens) + c.ThinkingTokens

	var (
		body gjson.Result
		got  answer
		err  error
	)
	switch format {
	case winnow.FormatAnthropic:
		body, got, err = c.anthropic(ctx, req)
	case winnow.FormatOpenAIChat:
		body, got, err = c.chat(ctx, req)
	case winnow.FormatOpenAIResponses:
		body, got, err = c.responses(ctx, req)
	case winnow.FormatGemini:
		body, got, err = c.gemini(ctx, req)
	default:
		err = fmt.Errorf("unknown format %q", format)
	}
	var summary winnow.Summary
	summary.Usage.InputTokens, summary.Usage.OutputTokens = reply.Tokens(format, reply.Usage(format, body))
	if err == nil {
		err = c.complete(got, req.MaxTokens)
	}
	if err != nil {
		return summary, fmt.Errorf("llm: summarising with %s: %w", c, err)
	}
	summary.Text = strings.TrimSpace(got.text)
	return summary, nil
}

// complete returns an error unless the model wrote something and stopped of
// its own accord.
func (c Client) complete(a answer, limit int) error {
	switch strings.ToLower(a.stop) {
	case "length", "model_length", "max_tokens", "max_output_tokens", "model_context_window_exceeded":
		return fmt.Errorf("the reply was cut off at its length limit (%s; %d tokens were allowed, thinking included)", a.stop, limit)
	case "", "stop", "end_turn", "stop_sequence", "completed", "eos", "eos_token":
		if strings.TrimSpace(a.text) == "" {
			return errors.New("the reply holds no text")
		}
		return nil
	default:
		return fmt.Errorf("the reply did not finish: %s", c.quote(a.stop))
	}
}

func (c Client) anthropic(ctx context.Context, req winnow.SummaryRequest) (gjson.Result, answer, error) {
	request := object{
		"model":      c.Model,
		"max_tokens": req.MaxTokens,
		"messages":   []object{{"role": "user", "content": req.Prompt}},
	}
	if req.System != "" {
		request["system"] = req.System
	}
	body, err := c.post(ctx, winnow.FormatAnthropic, "messages", request)
	return body, answer{join(body.Get(`content.#(type=="text")#.text`)), body.Get("stop_reason").Str}, err
}

func (c Client) chat(ctx context.Context, req winnow.SummaryRequest) (gjson.Result, answer, error) {
	messages := []object{{"role": "system", "content": req.System}, {"role": "user", "content": req.Prompt}}
	if req.System == "" {
		messages = messages[1:]
	}
	ask := func(limit string) (gjson.Result, error) {
		return c.post(ctx, winnow.FormatOpenAIChat, "chat/completions", object{"model": c.Model, "messages": messages, limit: req.MaxTokens})
	}
	// Every compatible server takes max_tokens, and some ignore or refuse its
	// successor. OpenAI's reasoning models refuse it, and name the other.
	body, err := ask("max_tokens")
	var refused *StatusError
	if errors.As(err, &refused) && refused.Status == http.StatusBadRequest && strings.Contains(refused.Message, "max_completion_tokens") {
		body, err = ask("max_completion_tokens")
	}

	choice := body.Get("choices.0")
	content := choice.Get("message.content")
	got := answer{content.Str + join(content.Get(`#(type=="text")#.text`)), choice.Get("finish_reason").Str}
	if choice.Get("message.refusal").Str != "" {
		got.stop = "refusal"
	}
	// A server with no reasoning parser leaves the thinking in the text.
	if strings.HasPrefix(strings.TrimSpace(got.text), "<think>") {
		_, got.text, _ = strings.Cut(got.text, "</think>")
	}
	return body, got, err
}

func (c Client) responses(ctx context.Context, req winnow.SummaryRequest) (gjson.Result, answer, error) {
	request := object{
		"model":             c.Model,
		"input":             []object{{"role": "user", "content": req.Prompt}},
		"max_output_tokens": req.MaxTokens,
		"store":             false,
	}
	if req.System != "" {
		request["instructions"] = req.System
	}
	body, err := c.post(ctx, winnow.FormatOpenAIResponses, "responses", request)
	parts := body.Get(`output.#(type=="message")#.content|@flatten`)
	got := answer{join(parts.Get(`#(type=="output_text")#.text`)), cmp.Or(body.Get("incomplete_details.reason").Str, body.Get("status").Str)}
	if parts.Get(`#(type=="refusal")`).Exists() {
		got.stop = "refusal"
	}
	return body, got, err
}

func (c Client) gemini(ctx context.Context, req winnow.SummaryRequest) (gjson.Result, answer, error) {
	request := object{
		"contents":         []object{{"role": "user", "parts": []object{{"text": req.Prompt}}}},
		"generationConfig": object{"maxOutputTokens": req.MaxTokens},
	}
	if req.System != "" {
		request["systemInstruction"] = object{"parts": []object{{"text": req.System}}}
	}
	path := "models/" + url.PathEscape(strings.TrimPrefix(c.Model, "models/")) + ":generateContent"
	body, err := c.post(ctx, winnow.FormatGemini, path, request)
	candidate := body.Get("candidates.0")
	return body, answer{
		join(candidate.Get(`content.parts.#(thought==~false)#.text`)),
		cmp.Or(body.Get("promptFeedback.blockReason").Str, candidate.Get("finishReason").Str),
	}, err
}

func join(texts gjson.Result) string {
	var all strings.Builder
	for _, text := range texts.Array() {
		all.WriteString(text.Str)
	}
	return all.String()
}
