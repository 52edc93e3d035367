package winnowhttp

import (
	"net/http"
	"regexp"
	"strings"

	"github.com/tidwall/gjson"
)

// A refusal is the body of a provider's error.
type refusal struct {
	body string

	// text is what the provider says there, normalized. Of a body in JSON it is
	// the error fields alone, since others may repeat the request.
	text string

	// inField says that text is from such fields.
	inField bool
}

// errorFields are where providers and gateways put their own words.
var errorFields = []string{
	"error", "error.message", "error.code", "error.type", "error.metadata.raw", "error.error.message", "errors.#.message",
	"message", "Message", "code", "detail", "detail.message", "detail.error", "detail.error.message", "detail.#.msg", "base_resp.status_msg",
}

func readRefusal(body string) refusal {
	trimmed := strings.TrimSpace(body)
	if !strings.HasPrefix(trimmed, "{") && !strings.HasPrefix(trimmed, "[{") {
		return refusal{body: body, text: normalize(body)}
	}
	// A body that was cut short is read as far as it goes. Gemini's is an array
	// if a stream was asked for.
	object := gjson.Parse(strings.TrimPrefix(trimmed, "["))
	var said []string
	for _, path := range errorFields {
		for _, value := range object.Get(path).Array() {
			if value.Str != "" {
				said = append(said, value.Str)
			}
		}
	}
	return refusal{body: body, text: normalize(strings.Join(said, "\n")), inField: true}
}

// unescape undoes what JSON encoders do to ">", also where a gateway has put
// the provider's error inside a string of its own.
var unescape = strings.NewReplacer(`\\u003e`, ">", `\u003e`, ">")

// normalize returns text as the wordings of refusals are written.
func normalize(text string) string { return unescape.Replace(strings.ToLower(text)) }

var throttling = regexp.MustCompile(`rate.?limit|per minute|per day|please wait|throttl`)

// throttled reports a limit on the rate. Some of those also ask for a shorter
// prompt.
func (r refusal) throttled() bool { return throttling.MatchString(r.text) }

// mayRefuse reports whether a reply with this status can be a refusal that a
// cut or a repair would cure.
func mayRefuse(status int) bool {
	return status == http.StatusBadRequest || status == http.StatusRequestEntityTooLarge || status == http.StatusUnprocessableEntity
}
