package winnow

import (
	"regexp"
	"slices"
	"strings"

	"github.com/winnow/winnow/internal/clip"
	"github.com/winnow/winnow/internal/marker"
)

// Only some formats have a flag for a failed call. In the others, tools put an
// exit status at either end, open with the news, or give it in JSON.
var (
	exitStatus  = regexp.MustCompile(`\bexit(?:ed)?(?: with)?[ _](?:code|status)"?[:= ]+(-?\d+)`)
	opensFailed = regexp.MustCompile(`^(?:<tool_use_)?(?:(?:mcp |an )?error|fatal|traceback|exception|failed|unable to|http\S* [45]\d\d)\b`)
	jsonFailed  = regexp.MustCompile(`"(?:(?:success|ok)": ?false|is_?error": ?true|status": ?"(?:error|fail)|errors?": ?(?:"[^"]|\[?\{))`)
)

// statusOf returns the words that give a result's exit status, and the status.
func statusOf(text string) []string {
	if ends := strings.ToLower(clip.Head(text, 160) + "\n" + clip.Tail(text, 160)); strings.Contains(ends, "exit") {
		return exitStatus.FindStringSubmatch(ends)
	}
	return nil
}

// output returns the text of a result, without the header of an excerpt.
func (b *Block) output() string {
	if c, ok := marker.ParseClipped(b.Text); ok {
		return c.Body
	}
	return b.Text
}

// failure reports whether a result is that of a failed call, and gives the line
// that says why. It also reads a pointer's word on the result.
func failure(result *Block) (why string, failed bool) {
	if _, note, evicted := result.pointer(); evicted {
		_, why, failed = strings.Cut(note, callFailed)
		return firstQuoted(why), failed
	}
	text := result.output()
	status, head := statusOf(text), strings.ToLower(strings.TrimSpace(clip.Head(text, 120)))
	switch {
	case result.IsError:
	case status != nil && status[1] != "0":
	case status == nil && (opensFailed.MatchString(head) || strings.HasPrefix(head, "{") && jsonFailed.MatchString(head)):
	default:
		return "", false
	}
	for line := range clip.ErrorLines(clip.Head(text, 1<<16)) {
		return clip.Line(line, 120), true
	}
	if status == nil {
		return clip.Line(text, 120), true
	}
	for _, line := range slices.Backward(strings.Split(clip.Tail(text, 400), "\n")) {
		if len(strings.Fields(line)) > 1 && !strings.Contains(strings.ToLower(line), status[0]) {
			return status[0] + ", after: " + clip.Line(line, 100), true
		}
	}
	return status[0], true
}

// lastErrorLine returns an error line from the end of text, which is where a
// command that gives no status says how it went.
func lastErrorLine(text string) (last string, ok bool) {
	for line := range clip.ErrorLines(clip.Tail(text, 400)) {
		last, ok = clip.Line(line, 120), true
	}
	return last, ok
}
