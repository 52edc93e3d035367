package winnow

import "slices"

// aim returns the size to work towards. That is the target, unless what is
// required takes most of it: one large result must not sweep away all else, and
// a long request must still leave room to grow before the next cut.
func aim(in Input) int {
	required := in.Size(nil)
	rest := min(in.Target*6/10, max(in.Limit-required, in.Limit/4), headroom(in, BlockToolResult)/2)
	return max(in.Target, required+rest)
}

// digestRoom returns the most that a ledger or a summary may add to what is
// required. For a quarter of the limit, even the newest request is clipped: the
// task and the standing rules would otherwise be lost for good.
func digestRoom(in Input) int {
	return max(headroom(in, BlockToolResult), min(in.Limit/4, headroom(in, BlockToolResult, BlockToolCall, BlockText)))
}

// headroom returns the tokens that would be left within the limit if the
// required blocks of these kinds were clipped.
func headroom(in Input, kinds ...BlockKind) int {
	room := in.Limit - in.Size(nil)
	for _, m := range in.Messages {
		for j := range m.Blocks {
			if b := &m.Blocks[j]; in.Required(m) && b.editable() && slices.Contains(kinds, b.Kind) {
				room += max(blockTokens(in, b)-2*leastClip, 0)
			}
		}
	}
	return max(room, 0)
}
