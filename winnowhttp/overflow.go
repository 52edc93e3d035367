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
	`prompt is too long(?:: <prompt> tokens > <limit> maximum)?`,                                             // Anthropic
	`exceed context limit: <prompt> \+ \d+ > <limit>`,                                                        // Anthropic before 4.5
	`maximum context length is <limit> tokens\W+however, your (?:messages resulted in|request has) <prompt>`, // OpenAI, vLLM
	`maximum context length is <limit> tokens[^(]*\(<prompt> in the messages`,                                // OpenAI, vLLM
	`maximum context length is <limit> tokens`,                                                               // OpenRouter, vLLM
	`configured limit of <prompt limit> tokens(?:\W+your messages resulted in <prompt>)?`,                    // OpenAI
	`input token count (?:\(<prompt>\) )?exceeds the maximum number of tokens allowed(?: \(?<limit>)?`,       // Gemini
	`maximum prompt length is <prompt limit>(?: but the request contains <prompt>)?`,                         // xAI
	`request (?:\(<prompt> tokens\) )?exceeds the available context size(?: \(<limit> tokens\))?`,            // llama.cpp
	`contains <prompt> tokens.{0,40}too large for model with <limit> maximum context length`,                 // Mistral
	`longer than the maximum model length of <limit>`,                                                        // vLLM
	`context_length_exceeded|exceeds the context window`,                                                     // OpenAI
	`exceed_context_size_error`,                                       // llama.cpp
	`reduce the length of the messages`,                               // Groq
	`input is too long for requested model|too many total text bytes`, // Bedrock
	`(?:greater|longer) than the context length`,                      // LM Studio, Ollama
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

// throttled matches limits on the rate, some of which also ask for a shorter
// prompt.
var throttled = regexp.MustCompile(`rate.?limit|per minute|per day|please wait|throttl`)

// unescape undoes what JSON encoders do to ">", also where a gateway has put
// the provider's error inside a string of its own.
var unescape = strings.NewReplacer(`\\u003e`, ">", `\u003e`, ">")

// overflowIn reads an overflow from the text of an error.
func overflowIn(body string) (overflow, bool) {
	text := unescape.Replace(strings.ToLower(body))
	if throttled.MatchString(text) {
		return overflow{}, false
	}
	for _, wording := range overflows {
		match := wording.FindStringSubmatch(text)
		if match == nil {
			continue
		}
		figure := func(group, field string) int {
			digits := gjson.Get(body, field).Raw // llama.cpp
			if i := wording.SubexpIndex(group); i > 0 && match[i] != "" {
				digits = strings.ReplaceAll(match[i], ",", "")
			}
			n, err := strconv.ParseUint(digits, 10, 31)
			if err != nil {
				return 0
			}
			return int(n)
		}
		return overflow{figure("limit", "error.n_ctx"), figure("prompt", "error.n_prompt_tokens"), wording.SubexpIndex("only") > 0}, true
	}
	return overflow{}, false
}

// mayRefuse reports whether a reply with this status can be a refusal that a
// cut would cure.
func mayRefuse(status int) bool {
	return status == http.StatusBadRequest || status == http.StatusRequestEntityTooLarge || status == http.StatusUnprocessableEntity
}

// overflowOf reads an overflow from a refusal. Cerebras gives one no body, but
// from any other host that could mean anything, and a needless cut loses context.
func overflowOf(req *http.Request, body string) (overflow, bool) {
	if body == "" {
		return overflow{}, strings.HasSuffix(req.URL.Hostname(), ".cerebras.ai")
	}
	return overflowIn(body)
}
