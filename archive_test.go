package winnow_test

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/winnow/winnow"
)

func ask(t *testing.T, a winnow.Archive, tool, arguments string) winnow.Block {
	t.Helper()
	result, ok := a.Handle(winnow.ToolCall("id", tool, arguments).Blocks[0])
	require.True(t, ok)
	require.Equal(t, "id", result.Blocks[0].CallID)
	return result.Blocks[0]
}

// References stand in stored histories, so they can never change.
func TestReferencesAreFixed(t *testing.T) {
	assert.Equal(t, "d5e902b13473", winnow.User("hello").Ref())
	pointer := evictOnce(t, winnow.Evict{}, reads("a", "b", "c", "d", "e"), 100).Messages[2].Text()
	assert.Equal(t, "47a54c8c0cea", refPattern.FindStringSubmatch(pointer)[1])
}

func TestRecallIsPaged(t *testing.T) {
	original := source("世界", 400) + "\x00\xff"
	history := append(reads(), round("c", "read_file", "a.go", original)...)
	archive := winnow.Archive{History: history, PageTokens: 500}
	footer := regexp.MustCompile(`\n\[Bytes \d+ to \d+ of \d+\. For more, call recall with offset (\d+)\.\]$`)

	var read strings.Builder
	for offset := "0"; offset != ""; {
		page := ask(t, archive, "recall", fmt.Sprintf(`{"ref":%q,"offset":%s}`, history[2].Ref(), offset)).Text
		assert.LessOrEqual(t, winnow.Input{}.Count(page), 500)
		offset = ""
		if more := footer.FindStringSubmatch(page); more != nil {
			page, offset = strings.TrimSuffix(page, more[0]), more[1]
		}
		read.WriteString(page)
	}
	assert.Equal(t, original, read.String())
}

func TestABadCallGetsAnErrorResult(t *testing.T) {
	history := reads("a")
	for arguments, want := range map[string]string{
		`{"ref":"0123456789ab"}`: `no message has the reference "0123456789ab"`,
		`{}`:                     `no message has the reference ""`,
		`{"ref":`:                "the arguments cannot be read",
		fmt.Sprintf(`{"ref":%q,"offset":-1}`, history[2].Ref()):   "outside the original",
		fmt.Sprintf(`{"ref":%q,"offset":1e99}`, history[2].Ref()): "outside the original",
	} {
		result := ask(t, winnow.Archive{History: history}, "recall", arguments)
		assert.True(t, result.IsError)
		assert.Contains(t, result.Text, want)
	}
	_, err := winnow.Archive{}.Originals("0123456789ab")
	require.ErrorIs(t, err, winnow.ErrNotFound)
	_, ok := winnow.Archive{}.Handle(history[1].Blocks[0])
	assert.False(t, ok)
}

func TestSearchLeadsToRecall(t *testing.T) {
	archive := winnow.Archive{History: reads("a", "b", "c")}
	found := ask(t, archive, "search_history", `{"query":"func BSTEP42() .*"}`).Text
	hit := regexp.MustCompile(`^\[tool output; ref (\w+), offset (\d+)\]\n\| func bStep42`).FindStringSubmatch(found)
	require.NotNil(t, hit, found)
	assert.Regexp(t, "^func bStep42", ask(t, archive, "recall", fmt.Sprintf(`{"ref":%q,"offset":%q}`, hit[1], hit[2])).Text)
	assert.Equal(t, "Nothing in the conversation matches.", archive.Search("zebra"))
	assert.Equal(t, "Nothing in the conversation matches.", archive.Search(""))
}
