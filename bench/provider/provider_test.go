package provider

import (
	"encoding/json"
	"fmt"
	"go/build"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func post(p *Provider, path, body string) (int, string) {
	w := httptest.NewRecorder()
	p.ServeHTTP(w, httptest.NewRequest(http.MethodPost, path, strings.NewReader(body)))
	return w.Code, w.Body.String()
}

func TestItImportsTheStandardLibraryAlone(t *testing.T) {
	pkg, err := build.ImportDir(".", 0)
	require.NoError(t, err)
	require.NotEmpty(t, pkg.Imports)
	for _, path := range pkg.Imports {
		assert.NotContains(t, path, ".")
	}
}

func TestBrokenHistoriesAreRefused(t *testing.T) {
	const (
		user = `{"role":"user","content":"go"}`

		use    = `{"role":"assistant","content":[{"type":"tool_use","id":"a","name":"f","input":{}}]}`
		result = `{"role":"user","content":[{"type":"tool_result","tool_use_id":"a","content":"r"}]}`
		late   = `{"role":"user","content":[{"type":"text","text":"see"},{"type":"tool_result","tool_use_id":"a","content":"r"}]}`

		calls = `{"role":"assistant","tool_calls":[{"id":"a","function":{"name":"f","arguments":"{}"}}]}`
		tool  = `{"role":"tool","tool_call_id":"a","content":"r"}`

		reasoning = `{"type":"reasoning","id":"rs_1","encrypted_content":"sealed-1"}`
		function  = `{"type":"function_call","id":"fc_1_0","call_id":"a"}`
		output    = `{"type":"function_call_output","call_id":"a","output":"r"}`

		said     = `{"role":"user","parts":[{"text":"go"}]}`
		signed   = `{"role":"model","parts":[{"functionCall":{"id":"call_1_a"},"thoughtSignature":"dGhvdWdodC0x"}]}`
		unsigned = `{"role":"model","parts":[{"functionCall":{"id":"call_1_a"}}]}`
		response = `{"role":"user","parts":[{"functionResponse":{"id":"call_1_a","response":{}}}]}`
	)
	for _, tc := range []struct {
		path, key string
		valid     []string
		broken    [][]string
	}{
		{"/messages", "messages", []string{user, use, result}, [][]string{{user, result}, {user, use, user}, {user, use, late}, {use, result}, {user, use, result, use, result}}},
		{"/chat/completions", "messages", []string{user, calls, tool}, [][]string{{user, tool}, {user, calls, user}, {user, calls}, {user, calls, tool, tool}}},
		{"/responses", "input", []string{user, reasoning, function, output}, [][]string{{user, output}, {user, function, output}, {user, reasoning, user}, {user, reasoning, function}}},
		{"/m:generateContent", "contents", []string{said, signed, response}, [][]string{{said, response}, {signed, response}, {said, signed, said}, {said, unsigned, response}}},
	} {
		status := func(window int, history []string) int {
			status, _ := post(&Provider{Window: window}, tc.path, fmt.Sprintf(`{%q:[%s]}`, tc.key, strings.Join(history, ",")))
			return status
		}
		assert.Equal(t, http.StatusOK, status(100, tc.valid), tc.path)
		assert.Equal(t, http.StatusBadRequest, status(10, tc.valid), tc.path)
		for _, history := range tc.broken {
			assert.Equal(t, http.StatusBadRequest, status(100, history), history)
		}
	}
}

// A conversation is a history in Anthropic's format, one list of blocks a message.
type conversation [][]object

func (c conversation) send(p *Provider) (status int, reply struct {
	Content []object
	Usage   map[string]int
},
) {
	var messages []object
	for i, blocks := range c {
		messages = append(messages, object{"role": []string{"user", "assistant"}[i%2], "content": blocks})
	}
	status, body := post(p, "/messages", canonical(object{"messages": messages, "tools": []object{{"name": Tool}}}))
	_ = json.Unmarshal([]byte(body), &reply)
	return status, reply
}

func converse(t *testing.T, p *Provider, steps int) conversation {
	c := conversation{{{"type": "text", "text": Task}}}
	for i := range steps {
		status, reply := c.send(p)
		require.Equal(t, http.StatusOK, status)
		var results []object
		for _, use := range reply.Content[1:] {
			results = append(results, object{"type": "tool_result", "tool_use_id": use["id"], "content": Page(i)})
		}
		c = append(c, reply.Content, results)
	}
	return c
}

func TestThinkingIsBoundToItsPrefix(t *testing.T) {
	p := &Provider{Window: 100_000, Steps: 10}
	c := converse(t, p, 3)
	accepted := func(stripped ...int) bool {
		edited := slices.Clone(c)
		for _, i := range stripped {
			edited[i] = edited[i][1:]
		}
		status, _ := edited.send(p)
		return status == http.StatusOK
	}
	assert.True(t, accepted())
	assert.True(t, accepted(1), "removed from the start")
	assert.True(t, accepted(5), "removed from the end")
	assert.False(t, accepted(3), "removed from the middle")

	c[2][0]["content"] = "shortened"
	assert.False(t, accepted())
	assert.False(t, accepted(1, 3))
	assert.True(t, accepted(1, 3, 5))
	assert.Equal(t, 3, p.Bill().Unbound)
}

func TestTheCacheFollowsMarks(t *testing.T) {
	p := &Provider{Window: 100_000, Steps: 30}
	c := converse(t, p, 20)
	assert.Zero(t, p.Bill().CacheRead, "nothing was marked")

	marked := func(messages int) map[string]int {
		last := c[messages-1][0]
		last["cache_control"] = object{"type": "ephemeral"}
		defer delete(last, "cache_control")
		_, reply := c[:messages].send(p)
		return reply.Usage
	}
	first := marked(11)
	assert.Zero(t, first["cache_read_input_tokens"])
	assert.Greater(t, first["cache_creation_input_tokens"], minCached)
	assert.Equal(t, first["cache_creation_input_tokens"], marked(13)["cache_read_input_tokens"])
	assert.Zero(t, marked(41)["cache_read_input_tokens"], "the entries are too far back")
}

func TestAMarkLooksBackTwentyBlocks(t *testing.T) {
	for added, found := range map[int]bool{lookBack - 1: true, lookBack: false} {
		p := &Provider{Window: 100_000}
		text := func(mark any) object {
			return object{"type": "text", "text": strings.Repeat(Page(1), 9), "cache_control": mark}
		}
		mark := object{"type": "ephemeral"}
		conversation{{text(mark)}}.send(p)
		conversation{append(slices.Repeat([]object{text(nil)}, added), text(mark))}.send(p)
		assert.Equal(t, found, p.Bill().CacheRead > 0, added)
	}
}

func TestImagesAndBytesAreLimited(t *testing.T) {
	p := &Provider{Window: 200_000}
	status := func(images, padding int) int {
		image := object{"type": "image", "source": object{"type": "base64", "media_type": "image/png", "data": Screenshot(1, padding)}}
		status, _ := conversation{slices.Repeat([]object{image}, images)}.send(p)
		return status
	}
	assert.Equal(t, http.StatusOK, status(100, 0))
	assert.Greater(t, p.Bill().Prompt, 100_000)
	assert.Equal(t, http.StatusBadRequest, status(101, 0))
	assert.Equal(t, http.StatusRequestEntityTooLarge, status(25, 1_000_000))
	assert.Equal(t, 2, p.Bill().Oversized)
}
