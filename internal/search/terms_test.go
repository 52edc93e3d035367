package search

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// Terms are stored, so these hold in every release.
func TestTerms(t *testing.T) {
	for text, want := range map[string]string{
		"The children’s dogs ran; didn't they?": "(the)? child? dog? run? (didn't)? (they)?",
		"Fine. Why?":                "fine (why)?",
		"parseHTTPRequest URLs":     "parsehttprequest pars http request url",
		"src/my_file.go:12":         "[src/my_file.go:12] [src/my_file.go] src [my_file.go] [my_file] (my) file go 12",
		"C++ or C#, well...done -v": "[c++] c (or) [c#] c well (done) v",
		"Ｇｏで書く":                     "go <で> 書 で書 <く> 書く",
		"l'adresse, O'Brien":        "l'adresse ~adress o'brien ~brien",
		"Straße naïve ❤️ \xff":      "strass naiv ❤",
	} {
		var got []string
		for _, term := range new(Analyzer).Terms(text) {
			form := map[Class]string{Word: "_", Whole: "[_]", Weak: "<_>", Variant: "~_", Stop: "(_)"}[term.Class]
			if term.Asked {
				form += "?"
			}
			got = append(got, strings.Replace(form, "_", term.Text, 1))
		}
		require.Equal(t, want, strings.Join(got, " "))
	}
}

func FuzzTerms(f *testing.F) {
	for _, seed := range []string{"a-b.c/d C++ it's", "日本語\u0301\xff", "aB'C_'s#", strings.Repeat("aB_", 50)} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		for _, term := range new(Analyzer).Terms(text) {
			require.NotEmpty(t, term.Text)
			require.LessOrEqual(t, len(term.Text), maxTermBytes)
			require.NotContains(t, term.Text, "\x00")
		}
	})
}
