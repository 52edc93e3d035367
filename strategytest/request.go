package strategytest

// This file has the checks that need only one request.

import (
	"reflect"
	"slices"
	"unicode/utf8"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/internal/script"
)

// checkRequest checks f, which was made from given, a copy of the request.
func (t *trial) checkRequest(given []winnow.Message, f fitting) {
	t.expect(reflect.DeepEqual(given, clone(t.request)), untouched, "the caller's history was changed")
	if f.err != nil {
		t.expect(isUnfit(f.err), fits, "%v", f.err)
		return
	}
	t.checkFits(f)
	t.checkValid(f)
	t.checkUntouched(f)
	t.checkAccounts(f)
}

func (t *trial) checkFits(f fitting) {
	tokens, _, err := winnow.Count(f.Messages, t.opts)
	t.expect(err == nil, fits, "%v", err)
	t.expect(f.Report.Budget == 0 || tokens <= f.Report.Budget, fits, "the request has %d tokens", tokens)
	t.expect(tokens == f.Report.After, accountedFor, "the request has %d tokens, and the report says %d", tokens, f.Report.After)
}

func (t *trial) checkValid(f fitting) {
	problems := winnow.Validate(f.Messages, t.rules)
	t.expect(len(problems) == 0, valid, "the request breaks the provider's rules: %v", problems)
	t.expect(wellEncoded(f.Messages) || !wellEncoded(t.request), valid, "a text was cut in the middle of a character")
	if last := len(t.request) - 1; last >= 0 && len(f.Report.Repairs) == 0 {
		t.expect(f.Report.Outcomes[last].At >= 0, valid, "the newest message is gone")
	}
}

func wellEncoded(messages []winnow.Message) bool {
	return !anyBlock(messages, func(b winnow.Block) bool { return !utf8.ValidString(b.Text) || !utf8.ValidString(b.Arguments) })
}

func anyBlock(messages []winnow.Message, match func(winnow.Block) bool) bool {
	return slices.ContainsFunc(messages, func(m winnow.Message) bool { return slices.ContainsFunc(m.Blocks, match) })
}

func (t *trial) checkUntouched(f fitting) {
	// Thinking may have counted for more in an earlier request than it does now.
	thinks := anyBlock(t.request, func(b winnow.Block) bool { return b.Kind == winnow.BlockThinking || b.Signature != "" })
	small := float64(f.Report.Before) < t.plan.Trigger*float64(f.Report.Budget)/2
	if small && !thinks && len(f.Report.Repairs) == 0 {
		t.expect(reflect.DeepEqual(clone(f.Messages), clone(t.request)), untouched, "a history that is well short of the trigger was changed")
	}
}

func (t *trial) checkAccounts(f fitting) {
	for i, o := range f.Report.Outcomes {
		sent := o.At >= 0
		asItCame := sent && t.request[i].Equal(f.Messages[o.At])
		var truthful bool
		switch o.Fate {
		case winnow.Kept:
			truthful = asItCame || sent && (o.Reason != "" || len(f.Report.Repairs) > 0)
		case winnow.Clipped, winnow.Evicted:
			truthful = sent && !asItCame
		case winnow.Folded, winnow.Summarized, winnow.Dropped:
			truthful = !sent
		}
		t.expect(truthful, accountedFor, "the report gives message %d the fate %q, which is not what became of it", i, o.Fate)
		t.expect(o.Fate == winnow.Kept || o.Reason != "", accountedFor, "message %d is %s, and its Note has no reason", i, o.Fate)
	}
	// A reference stays as it is until the next cut.
	if !f.Report.Cut {
		return
	}
	archive, own := winnow.Archive{History: t.request}, references(t.request)
	for i, m := range f.Messages {
		for ref := range references([]winnow.Message{m}) {
			if _, err := archive.Originals(ref); err != nil && !own[ref] {
				t.expect(false, accountedFor, "the request has the reference %s, which leads to nothing, in its message %d:%s", ref, i, script.Show(m))
			}
		}
	}
}

func references(messages []winnow.Message) map[string]bool {
	refs := map[string]bool{}
	for _, m := range messages {
		for _, b := range m.Blocks {
			for _, match := range script.RefPattern.FindAllStringSubmatch(b.Text+b.Arguments, -1) {
				refs[match[1]] = true
			}
		}
	}
	return refs
}
