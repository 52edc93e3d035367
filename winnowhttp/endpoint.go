package winnowhttp

import (
	"net/http"
	"regexp"
	"strings"

	"github.com/winnow/winnow"
)

// An endpoint is what a request's path says of it.
type endpoint struct {
	format winnow.Format

	// Where the path names the model, it is before + model + the method, and
	// method is the one that does not stream.
	before, model, method string

	// unreadable names an API that asks a model for a reply, in a format that
	// winnow does not know. The other fields are then empty.
	unreadable string
}

// routes know each API by the end of its path. Their two groups, if they have
// any, are what comes before the model and the model.
var routes = []struct {
	path   *regexp.Regexp
	format winnow.Format
	method string
}{
	{regexp.MustCompile(`/v1/messages$`), winnow.FormatAnthropic, ""},
	{regexp.MustCompile(`^(.*/deployments/)([^/]+)/chat/completions$`), winnow.FormatOpenAIChat, "/chat/completions"}, // Azure
	{regexp.MustCompile(`/chat/completions$`), winnow.FormatOpenAIChat, ""},
	{regexp.MustCompile(`/responses$`), winnow.FormatOpenAIResponses, ""},
	{regexp.MustCompile(`^(.*/)([^/]+):(?:generate|streamGenerate)Content$`), winnow.FormatGemini, ":generateContent"},
	{regexp.MustCompile(`^(.*/anthropic/models/)(claude[^/]*):(?:raw|streamRaw)Predict$`), winnow.FormatAnthropic, ":rawPredict"}, // Vertex
	{regexp.MustCompile(`^(.*/model/)(.*anthropic\.[^/]+)/invoke(?:-with-response-stream)?$`), winnow.FormatAnthropic, "/invoke"}, // Bedrock
	{regexp.MustCompile(`^(.*/model/)(.+)/converse(?:-stream)?$`), winnow.FormatBedrockConverse, "/converse"},
	{regexp.MustCompile(`/api/chat$`), winnow.FormatOllama, ""},
}

// unreadableRoutes are the paths that get a warning, since a host that uses
// them may think that its requests are fitted.
var unreadableRoutes = []struct {
	path *regexp.Regexp
	api  string
}{
	{regexp.MustCompile(`/model/arn:.*(?:inference-profile|provisioned-model)/[^/.]+/invoke(?:-with-response-stream)?$`), "Bedrock's InvokeModel for an ARN that names no model"},
	{regexp.MustCompile(`/v1(?:alpha|beta\d*)?/(?:projects/.+/)?interactions$`), "Gemini's Interactions API"},
}

// endpointOf reports whether req asks a model for a reply. Counting tokens,
// batches and everything else do not.
func endpointOf(req *http.Request) (endpoint, bool) {
	if req.Method != http.MethodPost || req.URL == nil || req.Body == nil || req.Body == http.NoBody {
		return endpoint{}, false
	}
	path := strings.TrimSuffix(req.URL.Path, "/")
	for _, route := range routes {
		switch match := route.path.FindStringSubmatch(path); {
		case len(match) == 1:
			return endpoint{format: route.format}, true
		case match != nil:
			return endpoint{format: route.format, before: match[1], model: match[2], method: route.method}, true
		}
	}
	for _, route := range unreadableRoutes {
		if route.path.MatchString(path) {
			return endpoint{unreadable: route.api}, true
		}
	}
	// Many services have a path that ends so, and a client may serve them too.
	if strings.HasSuffix(path, "/messages") && req.Header.Get("Anthropic-Version") != "" {
		return endpoint{format: winnow.FormatAnthropic}, true
	}
	return endpoint{}, false
}

// signed reports whether a signature or a digest covers the body of req.
func signed(req *http.Request) bool {
	for _, name := range []string{"Content-Digest", "Content-Md5", "Digest", "Repr-Digest", "Signature", "X-Amz-Content-Sha256"} {
		if req.Header.Get(name) != "" {
			return true
		}
	}
	scheme, _, _ := strings.Cut(strings.ToUpper(req.Header.Get("Authorization")), " ")
	return strings.HasPrefix(scheme, "AWS4-") || strings.Contains(scheme, "HMAC") || scheme == "SIGNATURE" ||
		req.URL.Query().Has("X-Amz-Signature")
}
