package provider

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"
)

var awsAuthorization = regexp.MustCompile(`^AWS4-HMAC-SHA256 Credential=[^/]+/(\S+), SignedHeaders=(\S+), Signature=(\w+)$`)

// Signed returns p behind a check, as Bedrock's, that each request bears the
// Signature Version 4 of its very path, headers and body under a secret key.
func (p *Provider) Signed(secret string) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			return
		}
		claim := awsAuthorization.FindStringSubmatch(r.Header.Get("Authorization"))
		if claim == nil || claim[3] != awsSignature(r, body, claim[1], claim[2], secret) {
			p.note(func(b *Bill) { b.Invalid = append(b.Invalid, "the signature does not match") })
			w.Header().Set("X-Amzn-Errortype", "AccessDeniedException")
			send(w, http.StatusForbidden, object{"message": "The signature does not match."})
			return
		}
		r.Body = io.NopCloser(bytes.NewReader(body))
		p.ServeHTTP(w, r)
	})
}

// escapeAgain is what signing does to the marks in a path that is escaped already.
var escapeAgain = strings.NewReplacer("%", "%25", ":", "%3A")

func awsSignature(r *http.Request, body []byte, scope, headers, secret string) string {
	request := fmt.Appendf(nil, "%s\n%s\n%s\n", r.Method, escapeAgain.Replace(r.URL.EscapedPath()), r.URL.RawQuery)
	for name := range strings.SplitSeq(headers, ";") {
		value := strings.Join(r.Header.Values(name), ",")
		if name == "host" {
			value = r.Host
		}
		request = fmt.Appendf(request, "%s:%s\n", name, value)
	}
	request = fmt.Appendf(request, "\n%s\n%x", headers, sha256.Sum256(body))

	// The key is derived from each part of the scope in turn, and then signs.
	key := []byte("AWS4" + secret)
	signed := fmt.Sprintf("AWS4-HMAC-SHA256\n%s\n%s\n%x", r.Header.Get("X-Amz-Date"), scope, sha256.Sum256(request))
	for _, text := range append(strings.Split(scope, "/"), signed) {
		mac := hmac.New(sha256.New, key)
		mac.Write([]byte(text))
		key = mac.Sum(nil)
	}
	return fmt.Sprintf("%x", key)
}
