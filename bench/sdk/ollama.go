package sdk

import (
	"net/http"
	"net/url"

	"github.com/ollama/ollama/api"
)

func newOllama(t http.RoundTripper, server *url.URL) *api.Client {
	return api.NewClient(server, &http.Client{Transport: t}) // and give each request a num_ctx
}
