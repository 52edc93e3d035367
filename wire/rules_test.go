package wire_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAThreadIsRemoteOnceItIsCreated(t *testing.T) {
	const messages = `"messages":[{"role":"user","content":[{"type":"tool_result","tool_use_id":"a","content":"ok"}]}]`
	for thread, want := range map[string]bool{
		`{"type":"continue","previous_message_id":"m"}`: true,
		`{"type":"some_later_kind"}`:                    true,
		`{"type":"create"}`:                             false,
		`null`:                                          false,
	} {
		assert.Equal(t, want, decode(t, "", `{"thread":`+thread+`,`+messages+`}`).Remote, thread)
	}
}
