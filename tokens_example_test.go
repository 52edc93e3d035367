package winnow_test

import (
	"fmt"
	"log"

	"github.com/winnow/winnow"
)

func ExampleCount() {
	history := []winnow.Message{winnow.System("You review Go code."), winnow.User("Is `defer rows.Close()` enough here?")}
	for _, model := range []string{"gpt-4o", "claude-opus-5"} {
		tokens, exact, err := winnow.Count(history, winnow.Options{Model: model})
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(model, tokens, exact)
	}
	// Output:
	// gpt-4o 26 true
	// claude-opus-5 27 false
}

func ExampleEncoding() {
	count, err := winnow.Encoding("cl100k_base")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(count("tiktoken is great!"))
	// Output: 6
}

func ExampleOptions_Resolved() {
	opts, err := winnow.Options{Model: "us.anthropic.claude-sonnet-4-5-20250929-v1:0"}.Resolved()
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(opts.Format, opts.Window, opts.Reserve, opts.Rules.MaxCacheMarks)

	_, err = winnow.Options{Model: "llama3.1:8b"}.Resolved()
	fmt.Println(err)
	// Output:
	// anthropic 200000 50000 4
	// winnow: unknown model: the window of "llama3.1:8b" is not known, so give a window or a budget
}
