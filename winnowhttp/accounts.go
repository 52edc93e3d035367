package winnowhttp

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
)

type digest = [sha256.Size]byte

func hash(fields ...string) digest {
	h := sha256.New()
	for _, field := range fields {
		_, _ = fmt.Fprintf(h, "%d:%s", len(field), field)
	}
	return digest(h.Sum(nil))
}

// identifying matches the headers and query parameters that say who is asking.
// It leaves out those that change with each request, such as Idempotency-Key.
var identifying = regexp.MustCompile(`(?i)authorization$|(api|access|subscription|virtual)[-_]?key$|^key$|(auth|access)[-_]token$|-(organization|project|account-id|workspace-id)$`)

// serverOf returns a key for the server and the credentials of a request.
func serverOf(req *http.Request, at endpoint) digest {
	path := at.before
	if path == "" {
		path = req.URL.Path
	}
	fields := []string{req.URL.Scheme, req.URL.User.String(), req.URL.Host, req.Host, path}
	for _, named := range []map[string][]string{req.Header, req.URL.Query()} {
		for _, name := range slices.Sorted(maps.Keys(named)) {
			if identifying.MatchString(name) {
				fields = append(append(fields, name), named[name]...)
			}
		}
	}
	return hash(fields...)
}
