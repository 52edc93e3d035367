package winnowhttp

import (
	"fmt"
	"net/http"
	"regexp"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"
)

// An overflow is a provider's word that a prompt was too large. Its figures
// are in the provider's tokens, and 0 where it gave none.
type overflow struct {
	limit  int
	prompt int

	// promptOnly says that the reply does not count against the limit.
	promptOnly bool

	// wording is the part of the error that says so, in lower case.
	wording string
}

// String says what happened, without quoting the provider.
func (v overflow) String() string {
	if v.limit == 0 {
		return "the provider reported a context overflow"
	}
	return fmt.Sprintf("the provider reported a context overflow at its limit of %d tokens", v.limit)
}

// overflows are the providers' wordings, in lower case. A figure that may be a
// lower bound, or may include the reply, is not taken for the prompt.
var overflows = compile(
	`prompt is too long(?:: <prompt> tokens > <limit> maximum)?`,                                                    // Anthropic
	`exceed context limit: <prompt> \+ \d+ > <limit>`,                                                               // Anthropic before 4.5
	`maximum context length is <limit> tokens\W+however, your (?:messages resulted in|request has) <prompt>`,        // OpenAI, vLLM
	`maximum context length is <limit> tokens[^(]*\(<prompt> in the messages`,                                       // OpenAI, vLLM
	`maximum context length is <limit> tokens`,                                                                      // OpenRouter, vLLM
	`configured limit of <prompt limit> tokens(?:\W+your messages resulted in <prompt>)?`,                           // OpenAI
	`input token count (?:\(<prompt>\) )?exceeds the maximum number of tokens allowed(?: \(?<limit>)?`,              // Gemini
	`maximum prompt length is <prompt limit>(?: but the request contains <prompt>)?`,                                // xAI
	`request (?:\(<prompt> tokens\) )?exceeds the available context size(?: \(<limit> tokens\))?`,                   // llama.cpp
	`contains <prompt> tokens.{0,40}too large for model with <limit> maximum context length`,                        // Mistral
	`longer than the maximum model length of <limit>`,                                                               // vLLM
	`range of input length should be \[1, <prompt limit>\]`,                                                         // DashScope
	`exceeded model token limit(?:: <limit>)?`,                                                                      // Kimi
	`input \(<prompt> tokens\) is longer than the model.s context length \(<limit> tokens\)`,                        // Together
	`(?:input length \(<prompt> tokens\) )?exceeds (?:the )?model.s maximum context length(?:(?: of | \()<limit>)?`, // Ollama on MLX, proxies
	`input length <prompt> exceeds the maximum allowed input length of <prompt limit>`,                              // Poolside
	`context length is only <limit> tokens`,                                                                         // vLLM
	`prompt token count of <prompt> exceeds the limit of <prompt limit>`,                                            // Copilot
	`prompt too long|prompt exceeds max length|tokens in request more than max tokens allowed`,                      // z.ai, Ollama
	`context window (?:exceeds limit|exceeded)`,                                                                     // MiniMax, LiteLLM
	`context_length_exceeded|exceeds the context window`,                                                            // OpenAI
	`exceed_context_size_error`,                                                                                     // llama.cpp
	`reduce the length of the messages`,                                                                             // Groq
	`input is too long for requested model|too many total text bytes`,                                               // Bedrock
	`(?:greater|longer) than the context length`,                                                                    // LM Studio, Ollama
)

func compile(patterns ...string) []*regexp.Regexp {
	figures := strings.NewReplacer(
		"<prompt>", `(?P<prompt>\d[\d,]*)`,
		"<limit>", `(?P<limit>\d[\d,]*)`,
		"<prompt limit>", `(?P<only>(?P<limit>\d[\d,]*))`,
	)
	compiled := make([]*regexp.Regexp, len(patterns))
	for i, pattern := range patterns {
		compiled[i] = regexp.MustCompile(figures.Replace(pattern))
	}
	return compiled
}

// overflowIn reads an overflow from a refusal.
func overflowIn(r refusal) (overflow, bool) {
	if r.throttled() {
		return overflow{}, false
	}
	for _, wording := range overflows {
		match := wording.FindStringSubmatch(r.text)
		if match == nil {
			continue
		}
		figure := func(group, field string) int {
			if i := wording.SubexpIndex(group); i > 0 && match[i] != "" {
				return number(match[i])
			}
			return number(gjson.Get(r.body, field).Raw) // llama.cpp
		}
		return overflow{
			limit: figure("limit", "error.n_ctx"), prompt: figure("prompt", "error.n_prompt_tokens"),
			promptOnly: wording.SubexpIndex("only") > 0, wording: match[0],
		}, true
	}
	return overflow{}, false
}

// number reads a provider's figure, or returns 0.
func number(digits string) int {
	n, err := strconv.ParseUint(strings.ReplaceAll(digits, ",", ""), 10, 31)
	if err != nil {
		return 0
	}
	return int(n)
}

// overflowOf is overflowIn for the refusal of a request. Cerebras gives an
// overflow no body, but from any other host that could mean anything, and a
// needless cut loses context.
func overflowOf(req *http.Request, r refusal) (overflow, bool) {
	if r.body == "" {
		return overflow{}, strings.HasSuffix(req.URL.Hostname(), ".cerebras.ai")
	}
	return overflowIn(r)
}

// quotedIn reports whether a request's body has the overflow's words, so that
// the provider may only have repeated them.
func (v overflow) quotedIn(body []byte) bool {
	return v.wording != "" && strings.Contains(normalize(string(body)), v.wording)
}
