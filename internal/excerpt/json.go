package excerpt

// This file reads JSON, be it whole, broken off, or with an excerpt's gaps. It
// lays it out in lines: a record's short fields on one, and under that, each
// below its key, the record's lists and its long strings, decoded.

import (
	"strings"

	"github.com/tidwall/gjson"
)

const (
	// Each level is scanned once more, so what is deeper is read as text.
	mostDepth = 24
	// The fields of an object this small stay together, as an amount must with
	// its unit.
	smallObjectBytes = 64
	shortStringBytes = 160
	emptyWeight      = 0.3 // for null, "" and the like
)

// A place is where lines go.
type place struct {
	indent int32
	under  id // the line that they need
}

// below returns the place for the lines that belong to the line n.
func (at place) below(n id) place { return place{at.indent + 1, n} }

// findJSON returns the first JSON value that begins in the first size bytes of
// text, and where. A short one in mid-line is part of the prose, and passed over.
func (t *tree) findJSON(text string, size int) (raw string, start int) {
	margin := size - len(trimIndent(text[:size]))
	for i := margin; i < size && t.jsonSpare > 0 && t.depth < mostDepth; i++ {
		opens := text[i] == '{' || text[i] == '[' || i == margin && text[i] == '"'
		if !opens || i > margin && !mayPrecedeJSON(text[:i]) || !opensJSON(text[i:]) {
			continue
		}
		raw := gjson.Get(text[i:], "..0").Raw
		if i == margin && (raw != "" && text[i] == '{' || len(raw) > smallObjectBytes) || len(raw) > shortStringBytes {
			return raw, i
		}
		t.jsonSpare -= len(raw)
		if raw == "" {
			t.jsonSpare -= len(text) - i
		}
		i += len(raw)
	}
	return "", 0
}

// mayPrecedeJSON is false for a name, after which a bracket is an index.
func mayPrecedeJSON(text string) bool {
	last := text[len(text)-1]
	return last <= ' ' || last == '>' || strings.HasSuffix(text, "},")
}

func opensJSON(text string) bool {
	if text[0] == '"' {
		return strings.HasPrefix(text, `"{\"`) || strings.HasPrefix(text, `"[{`) || strings.HasPrefix(text, `"{\n`) || strings.HasPrefix(text, `"[\n`)
	}
	inside := strings.TrimLeft(text[1:], " \t\r\n")
	if strings.HasPrefix(inside, `"`) || strings.HasPrefix(inside, Gap+",") {
		return true
	}
	afterNumber := strings.TrimLeft(inside, "-.0123456789")
	return text[0] == '[' && inside != "" && (inside[0] == '{' || inside[0] == '[' || strings.HasPrefix(afterNumber, ","))
}

// addJSON adds the lines of a value. It returns how many of its bytes were
// JSON, and whether they are the whole of it.
func (t *tree) addJSON(at place, v gjson.Result) (used int, whole bool) {
	t.depth++
	defer func() { t.depth-- }()
	switch {
	case v.Type == gjson.String && !isShort(v):
		t.readLines(at, decoded(v))
	case t.depth > mostDepth:
		t.addLine(at, strings.ReplaceAll(v.Raw, "\n", " "))
	case isList(v):
		return t.addList(at, v)
	default:
		_, used, whole = t.addRecord(at, "", v, false)
		return used, whole
	}
	return len(v.Raw), true
}

func isShort(v gjson.Result) bool {
	return len(v.Str) <= shortStringBytes && !strings.Contains(strings.TrimSpace(v.Str), "\n") || strings.TrimSpace(v.Str) == ""
}

// decoded returns the text of a string, whose escapes may have hidden something
// from clean.
func decoded(v gjson.Result) string {
	if len(v.Raw) != len(v.Str)+len(`""`) {
		return clean(v.Str)
	}
	return v.Str
}

// isList reports whether v needs lines of its own: it is an array of some size,
// or an object that holds records by name.
func isList(v gjson.Result) bool {
	if v.Type != gjson.JSON || len(v.Raw) <= shortStringBytes {
		return false
	}
	if v.IsArray() {
		return true
	}
	records := 0
	v.ForEach(func(_, member gjson.Result) bool {
		if !member.IsObject() {
			return false
		}
		records++
		return records < leastRows
	})
	return records == leastRows
}

// addList adds each member on a line of its own, after a note on them all.
func (t *tree) addList(at place, v gjson.Result) (used int, whole bool) {
	var l list
	onGap := func() {
		l.partial = true
		t.add(root, piece{form: gap})
	}
	used, whole = eachMember(v.Raw, onGap, func(key string, member gjson.Result) (int, bool) {
		if member.Type == gjson.String && !isShort(member) || isList(member) {
			bullet := t.addHeading(at, key)
			l.rows = append(l.rows, row{piece: bullet, end: t.end()})
			return t.addJSON(at.below(bullet), member)
		}
		r, used, whole := t.addRecord(at, key, member, true)
		l.addRecord(t, r.piece, r.end)
		return used, whole
	})
	if note := l.survey(t, "items"); note != "" {
		t.introduce(&l, l.rows[0].piece, note)
	}
	return used, whole
}

// addHeading adds a line that names the lines below it.
func (t *tree) addHeading(at place, key string) id {
	text := "-"
	if key != "" {
		text = unquote(key) + ":"
	}
	return t.add(root, piece{text: text, indent: at.indent, needs: at.under})
}

// A block is a field that does not fit on its record's line.
type block struct {
	path  string
	value gjson.Result
}

// addRecord adds a value's line, which it returns, and then its blocks.
func (t *tree) addRecord(at place, key string, v gjson.Result, listed bool) (line row, used int, whole bool) {
	var blocks []block
	line.piece = t.end()
	used, whole = t.addInline(root, key, "", v, &blocks)
	if t.end() == line.piece { // It has only blocks.
		if listed {
			at = at.below(t.addHeading(at, key))
		}
	} else {
		p := &t.pieces[line.piece]
		p.indent, p.needs = at.indent, at.under
		at = at.below(line.piece)
	}
	line.end = t.end()
	for i, b := range blocks {
		size, complete := t.addJSON(at.below(t.addHeading(at, b.path)), b.value)
		if !complete && i == len(blocks)-1 {
			return line, b.value.Index - v.Index + size, false
		}
	}
	return line, used, whole
}

// addInline adds a value to a line, but for what it puts among the blocks.
func (t *tree) addInline(parent id, key, path string, v gjson.Result, blocks *[]block) (used int, whole bool) {
	if v.Type != gjson.JSON || v.Raw == "{}" || v.Raw == "[]" {
		t.addField(parent, key, v)
		return len(v.Raw), true
	}
	f := array
	if v.IsObject() {
		f = object
	}
	n := t.add(parent, piece{key: key, form: f})
	t.depth++
	used, whole = eachMember(v.Raw, func() { t.add(n, piece{form: gap}) }, func(key string, member gjson.Result) (int, bool) {
		member.Index += v.Index
		inner := path
		long := member.Type == gjson.String && !isShort(member)
		if (long || member.Type == gjson.JSON) && key != "" {
			inner = pathTo(path, unquote(key))
		}
		if long || member.Type == gjson.JSON && t.depth >= mostDepth || isList(member) {
			*blocks = append(*blocks, block{inner, member})
			return len(member.Raw), true
		}
		return t.addInline(n, key, inner, member, blocks)
	})
	t.depth--
	switch {
	case t.pieces[n].first == none && len(*blocks) > 0:
		t.truncate(n)
	case whole && len(v.Raw) <= smallObjectBytes:
		t.tie(n)
	}
	return used, whole
}

// pathTo returns the path of a field. Only its end is kept, so that long keys
// are not copied for each field below them.
func pathTo(path, key string) string {
	if path == "" || len(path) > shortStringBytes {
		return key
	}
	return path + "." + key
}

// tie makes the plain members of n stay together.
func (t *tree) tie(n id) {
	for link, c := n, t.pieces[n].first; c != none; c = t.pieces[c].next {
		if t.pieces[c].form == leaf {
			t.pieces[link].with, link = c, c
		}
	}
}

var escaper = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\t", `\t`, "\r", `\r`, "\n", `\n`)

func (t *tree) addField(parent id, key string, v gjson.Result) {
	p, value := piece{key: key, text: v.Raw}, v.Raw
	if v.Type == gjson.String {
		value = decoded(v)
		if strings.Contains(v.Raw, `\`) {
			p.text = `"` + escaper.Replace(value) + `"`
		}
	}
	p.weight = textWeight(value)
	if value == "" || v.Type == gjson.Null || v.Type == gjson.JSON {
		p.weight = emptyWeight
	}
	p.from, p.to = t.read(key, value)
	if v.Type == gjson.String && t.alarming(p.from, p.to) {
		p.weight *= causeWeight
	}
	t.add(parent, p)
}

// eachMember calls onMember for each member of an object or an array, and onGap
// for each gap, or where it stops being JSON. gjson passes over what it does not
// expect, so the text between members is checked here.
func eachMember(raw string, onGap func(), onMember func(key string, v gjson.Result) (int, bool)) (used int, whole bool) {
	closing := "]"
	if raw[0] == '{' {
		closing = "}"
	}
	used, whole = 1, true
	gjson.Parse(raw).ForEach(func(k, v gjson.Result) bool {
		used = skipCommas(raw, used, onGap)
		if used > v.Index || !isMember(raw[used:v.Index], k, v) || !strings.HasPrefix(raw[v.Index:], v.Raw) {
			return false
		}
		size, complete := onMember(k.Raw, v)
		used, whole = v.Index+size, complete
		return whole
	})
	if whole {
		used = skipCommas(raw, used, onGap)
		if strings.HasPrefix(raw[used:], closing) {
			return used + 1, true
		}
		if key, value, size := brokenString(raw[used:]); size > 0 {
			onMember(key, value)
			used += size
		}
	}
	onGap()
	return used, false
}

// isMember reports whether v is a value, and before it stands its key or nothing.
func isMember(before string, k, v gjson.Result) bool {
	colon, keyed := strings.CutPrefix(before, k.Raw)
	if !keyed || k.Raw == "" && before != "" || k.Raw != "" && strings.TrimSpace(colon) != ":" || strings.Contains(k.Raw, "\n") {
		return false
	}
	if v.Type == gjson.String {
		return !strings.Contains(v.Raw, "\n")
	}
	return v.Type == gjson.JSON || gjson.Valid(v.Raw)
}

// skipCommas returns where the next member begins.
func skipCommas(raw string, i int, onGap func()) int {
	for i < len(raw) {
		switch {
		case raw[i] <= ' ' || raw[i] == ',':
			i++
		case strings.HasPrefix(raw[i:], Gap):
			onGap()
			i += len(Gap)
		default:
			return i
		}
	}
	return i
}

// brokenString reads a field whose string has no end, as a host leaves it that
// cuts output at a size. The size is 0 if text opens with no such field.
func brokenString(text string) (key string, value gjson.Result, size int) {
	text, _, _ = strings.Cut(text, "\n")
	k := gjson.Parse(text)
	rest, isField := strings.CutPrefix(text, k.Raw+":")
	rest = strings.TrimRight(trimIndent(rest), `\`) + Gap + `"`
	if k.Type != gjson.String || !isField || rest[0] != '"' || !gjson.Valid(rest) {
		return "", value, 0
	}
	return k.Raw, gjson.Parse(rest), len(text)
}
