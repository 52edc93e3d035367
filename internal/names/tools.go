package names

import (
	"regexp"
	"slices"
	"strings"
)

var (
	word = regexp.MustCompile(`[A-Z]+[a-z]*|[a-z]+`)

	// Some verbs are nouns too, as in "clear_list", so they do not count last.
	readVerbs = strings.Fields("get search grep glob find fetch lookup describe recall ls cat stat inspect retrieve")
	readNouns = strings.Fields("list read view show")
	writes    = strings.Fields("write edit delete remove create update set add put post replace insert move rename " +
		"run exec execute send mark cancel apply patch save upload")
	commands = strings.Fields("bash sh shell terminal command cmd exec execute run powershell python ipython stdin")
)

// words splits the name of a tool, less any namespace.
func words(tool string) []string {
	if i := strings.LastIndex(tool, "__"); i >= 0 {
		tool = tool[i+2:]
	}
	ws := word.FindAllString(tool, 16)
	for i, w := range ws {
		ws[i] = strings.ToLower(w)
	}
	return ws
}

// Reads reports whether a tool's name says that it changes nothing.
func Reads(tool string) bool {
	ws, reads := words(tool), false
	for i, w := range ws {
		// After a verb, as in "get_run", a word is a noun unless a conjunction precedes it.
		if slices.Contains(writes, w) && (!reads || ws[i-1] == "and" || ws[i-1] == "or") {
			return false
		}
		reads = reads || slices.Contains(readVerbs, w) || slices.Contains(readNouns, w) && (i == 0 || i < len(ws)-1)
	}
	return reads
}

// RunsCommands reports whether a tool's name says that it runs commands or code.
func RunsCommands(tool string) bool {
	return !Reads(tool) && slices.ContainsFunc(words(tool), func(w string) bool { return slices.Contains(commands, w) })
}

var (
	readers    = strings.Fields("cd ls cat head tail grep rg find wc nl pwd echo sort uniq tree which stat file diff cut")
	gitReaders = strings.Fields("status diff log show grep blame")
	inert      = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|'[^']*'|2>&1|2>/dev/null`)
)

// OnlyLooks reports whether a shell command is made of well-known programs that
// read and change nothing. It is a guess, good for choosing what to mention.
func OnlyLooks(command string) bool {
	command = inert.ReplaceAllString(command, "")
	if strings.ContainsAny(command, ">`") || strings.Contains(command, "$(") {
		return false
	}
	for part := range strings.FieldsFuncSeq(command, func(r rune) bool { return strings.ContainsRune("&|;\n", r) }) {
		argv := append(strings.Fields(part), "", "")
		looks := slices.Contains(readers, argv[0]) || argv[0] == "" ||
			argv[0] == "sed" && argv[1] == "-n" || argv[0] == "git" && slices.Contains(gitReaders, argv[1])
		if !looks || slices.Contains(argv, "-delete") || slices.Contains(argv, "-exec") {
			return false
		}
	}
	return true
}
