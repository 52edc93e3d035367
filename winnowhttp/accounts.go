package winnowhttp

import (
	"crypto/sha256"
	"fmt"
	"net/http"

	"github.com/winnow/winnow/internal/credential"
)

type digest = [sha256.Size]byte

func hash(fields ...string) digest {
	h := sha256.New()
	for _, field := range fields {
		_, _ = fmt.Fprintf(h, "%d:%s", len(field), field)
	}
	return digest(h.Sum(nil))
}

// serverOf returns a key for the server and the credentials of a request.
func serverOf(req *http.Request, at endpoint) digest {
	path := at.before
	if path == "" {
		path = req.URL.Path
	}
	fields := []string{req.URL.Scheme, req.URL.User.String(), req.URL.Host, req.Host, path}
	for _, field := range credential.In(req) {
		fields = append(fields, field.Name, field.Value)
	}
	return hash(fields...)
}
