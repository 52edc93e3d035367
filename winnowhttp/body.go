package winnowhttp

import (
	"bytes"
	"compress/gzip"
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"

	"github.com/winnow/winnow/wire"
)

const (
	// maxRequestBytes is the largest body that is fitted. A larger one streams
	// through.
	maxRequestBytes = wire.MaxBodyBytes

	// maxErrorBytes is how much of a refusal is searched for its cause.
	maxErrorBytes = 64 << 10
)

type readCloser struct {
	io.Reader
	close func() error
}

func (r readCloser) Close() error { return r.close() }

// readRequest reads the body of req and closes it. If there is more than limit,
// it returns the whole body to be streamed instead, still open.
func readRequest(req *http.Request, limit int) (data []byte, tooLarge io.ReadCloser, err error) {
	if req.ContentLength > int64(limit) {
		return nil, req.Body, nil
	}
	// Closing is the only way to interrupt a read that blocks.
	closeBody := sync.OnceValue(req.Body.Close)
	stop := context.AfterFunc(req.Context(), func() { _ = closeBody() })
	var buffer bytes.Buffer
	buffer.Grow(int(max(req.ContentLength, 0)) + bytes.MinRead)
	_, err = buffer.ReadFrom(io.LimitReader(req.Body, int64(limit)+1))
	switch {
	case !stop():
		err = context.Cause(req.Context())
	case err != nil:
	case buffer.Len() > limit:
		return nil, readCloser{io.MultiReader(&buffer, req.Body), closeBody}, nil
	case req.ContentLength > 0 && req.ContentLength != int64(buffer.Len()):
		err = fmt.Errorf("it has %d bytes, and ContentLength is %d", buffer.Len(), req.ContentLength)
	}
	_ = closeBody()
	if err != nil {
		return nil, nil, fmt.Errorf("winnowhttp: reading the request's body: %w", err)
	}
	return buffer.Bytes(), nil, nil
}

// withBody returns a copy of req that sends data, as often as it is asked to.
func withBody(ctx context.Context, req *http.Request, data []byte) *http.Request {
	out := req.Clone(ctx)
	out.GetBody = func() (io.ReadCloser, error) {
		if len(data) == 0 {
			return http.NoBody, nil
		}
		return io.NopCloser(bytes.NewReader(data)), nil
	}
	out.Body, _ = out.GetBody()
	out.ContentLength, out.TransferEncoding = int64(len(data)), nil
	out.Header.Del("Content-Length")
	return out
}

// contentEncoding returns "" for a body that is not compressed.
func contentEncoding(header http.Header) string {
	encoding := strings.ToLower(strings.Join(header.Values("Content-Encoding"), ", "))
	if encoding == "identity" {
		return ""
	}
	return encoding
}

// decompress returns at most limit bytes of a body. With an error it returns
// what it had read by then.
func decompress(encoding string, data []byte, limit int) ([]byte, error) {
	if encoding == "" {
		return data, nil
	}
	if encoding != "gzip" {
		return nil, fmt.Errorf("the Content-Encoding %q is not supported", encoding)
	}
	reader, err := gzip.NewReader(bytes.NewReader(data))
	if err != nil {
		return nil, err
	}
	plain, err := io.ReadAll(io.LimitReader(reader, int64(limit)+1))
	if len(plain) > limit {
		return plain[:limit], fmt.Errorf("it decompresses to more than %d bytes", limit)
	}
	return plain, err
}

// compress is the reverse of a decompress that succeeded.
func compress(encoding string, data []byte) []byte {
	if encoding == "" {
		return data
	}
	var buffer bytes.Buffer
	writer := gzip.NewWriter(&buffer)
	_, _ = writer.Write(data) // A buffer never fails.
	_ = writer.Close()
	return buffer.Bytes()
}

// peek returns the opening of a reply as text, and leaves the reply to be read
// as if it had not, with any error at the same place.
func peek(resp *http.Response) string {
	data, err := io.ReadAll(io.LimitReader(resp.Body, maxErrorBytes))
	var rest io.Reader = resp.Body
	if err != nil {
		rest = failingReader{err}
	}
	resp.Body = readCloser{io.MultiReader(bytes.NewReader(data), rest), resp.Body.Close}
	text, _ := decompress(contentEncoding(resp.Header), data, maxErrorBytes) // A part will do.
	return string(text)
}

type failingReader struct{ err error }

func (r failingReader) Read([]byte) (int, error) { return 0, r.err }
