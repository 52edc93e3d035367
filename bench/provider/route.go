package provider

import "strings"

// route returns the API that a path belongs to, or nil.
func route(path string) api {
	switch {
	case strings.HasSuffix(path, "/messages"), strings.HasSuffix(path, "/invoke"):
		return anthropic{}
	case strings.HasSuffix(path, "/chat/completions"):
		return chat{}
	case strings.HasSuffix(path, "/responses"):
		return responses{}
	case strings.HasSuffix(path, ":generateContent"):
		return gemini{}
	case strings.HasSuffix(path, ":streamGenerateContent"):
		return gemini{stream: true}
	case strings.HasSuffix(path, "/converse"):
		return bedrock{}
	case strings.HasSuffix(path, "/converse-stream"):
		return bedrock{stream: true}
	case strings.HasSuffix(path, "/api/chat"):
		return &ollama{}
	}
	return nil
}
