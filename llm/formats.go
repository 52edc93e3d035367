package llm

// This file holds all that differs by format.

import (
	"net/http"
	"net/url"
	"strings"

	"github.com/winnow/winnow"
)

// An api is how a server of one format is asked.
type api struct {
	keyHeader string      // takes the bare key; empty for a bearer token
	header    http.Header // goes with every request
	openAIAt  string      // where, under BaseURL, the server has OpenAI's API

	// summary returns the path and the body of a request for a summary.
	summary func(c Client, req winnow.SummaryRequest) (path string, body object)

	// renamed gives the new names of members of that body, which some servers
	// ask for in their refusal of the old.
	renamed map[string]string
}

var apis = map[winnow.Format]api{
	winnow.FormatAnthropic: {
		keyHeader: "X-Api-Key", header: http.Header{"Anthropic-Version": {"2023-06-01"}},
		summary: func(c Client, req winnow.SummaryRequest) (string, object) {
			body := object{"model": c.Model, "max_tokens": req.MaxTokens, "messages": roleMessages("", req.Prompt)}
			return "messages", withSystem(body, req, "system", req.System)
		},
	},
	winnow.FormatOpenAIChat: {
		// Every compatible server takes max_tokens, and some ignore or refuse its
		// successor. OpenAI's reasoning models refuse it, and name the other.
		renamed: map[string]string{"max_tokens": "max_completion_tokens"},
		summary: func(c Client, req winnow.SummaryRequest) (string, object) {
			return "chat/completions", object{"model": c.Model, "max_tokens": req.MaxTokens, "messages": roleMessages(req.System, req.Prompt)}
		},
	},
	winnow.FormatOpenAIResponses: {
		summary: func(c Client, req winnow.SummaryRequest) (string, object) {
			body := object{"model": c.Model, "max_output_tokens": req.MaxTokens, "store": false, "input": roleMessages("", req.Prompt)}
			return "responses", withSystem(body, req, "instructions", req.System)
		},
	},
	winnow.FormatGemini: {
		keyHeader: "X-Goog-Api-Key",
		summary: func(c Client, req winnow.SummaryRequest) (string, object) {
			body := object{
				"contents":         []object{{"role": "user", "parts": textParts(req.Prompt)}},
				"generationConfig": object{"maxOutputTokens": req.MaxTokens},
			}
			path := "models/" + url.PathEscape(strings.TrimPrefix(c.Model, "models/")) + ":generateContent"
			return path, withSystem(body, req, "systemInstruction", object{"parts": textParts(req.System)})
		},
	},
	winnow.FormatBedrockConverse: {
		summary: func(c Client, req winnow.SummaryRequest) (string, object) {
			body := object{
				"messages":        []object{{"role": "user", "content": textParts(req.Prompt)}},
				"inferenceConfig": object{"maxTokens": req.MaxTokens},
			}
			return "model/" + url.PathEscape(c.Model) + "/converse", withSystem(body, req, "system", textParts(req.System))
		},
	},
	winnow.FormatOllama: {
		openAIAt: "v1",
		summary: func(c Client, req winnow.SummaryRequest) (string, object) {
			options := object{"num_predict": req.MaxTokens}
			if c.Window > 0 {
				options["num_ctx"] = c.Window
			}
			// An error is better than a summary of what was left after silent truncation.
			return "api/chat", object{
				"model": c.Model, "messages": roleMessages(req.System, req.Prompt), "options": options,
				"stream": false, "truncate": false, "shift": false,
			}
		},
	},
}

// object is a JSON object in a request.
type object = map[string]any

func roleMessages(system, prompt string) []object {
	user := object{"role": "user", "content": prompt}
	if system == "" {
		return []object{user}
	}
	return []object{{"role": "system", "content": system}, user}
}

func textParts(text string) []object { return []object{{"text": text}} }

// withSystem sets a member of body if the request has a system prompt.
func withSystem(body object, req winnow.SummaryRequest, key string, value any) object {
	if req.System != "" {
		body[key] = value
	}
	return body
}
