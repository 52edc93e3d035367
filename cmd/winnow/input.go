package main

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode/utf8"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/wire"
	"github.com/spf13/cobra"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// input is the flags that say how to read requests.
type input struct {
	format formatFlag
	model  string
	lines  bool

	// anyBytes lets invalid UTF-8 through, for a command that sends nothing on.
	anyBytes bool

	decoder wire.Decoder // for --lines, where each line may repeat the last
}

// addFlags adds --format and --model.
func (in *input) addFlags(cmd *cobra.Command) {
	cmd.Flags().Var(&in.format, "format", "anthropic, openai-chat, openai-responses or gemini (default: inferred)")
	cmd.Flags().StringVar(&in.model, "model", "", "the model's `name` (default: the body's)")
}

// addLinesFlag adds --lines, for a command that calls answer.
func (in *input) addLinesFlag(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&in.lines, "lines", false, `read one request a line, and answer each with one line: {"error":"…"} if it failed`)
}

// pathIn returns a command's one FILE, or "-" for standard input.
func pathIn(args []string) string {
	if len(args) == 0 {
		return "-"
	}
	return args[0]
}

// withText calls use with a file, or standard input for "-", as UTF-8 without
// a byte order mark. It names the file in any error.
func withText(cmd *cobra.Command, path string, use func(io.Reader) error) error {
	source, name := cmd.InOrStdin(), "standard input"
	if path != "-" {
		f, err := os.Open(path)
		if err != nil {
			return err
		}
		defer func() { _ = f.Close() }()
		source, name = f, path
	}
	if err := use(transform.NewReader(bufio.NewReaderSize(source, 1<<16), unicode.BOMOverride(transform.Nop))); err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return nil
}

// read returns the one request in a file, or in standard input for "-". Its
// Model is that of --model, if given.
func (in *input) read(cmd *cobra.Command, path string) (req *wire.Request, err error) {
	err = withText(cmd, path, func(text io.Reader) error {
		body, err := io.ReadAll(io.LimitReader(text, wire.MaxBodyBytes+1))
		if err != nil {
			return err
		}
		if req, err = in.decode(body); err != nil && cmd.Flags().Lookup("lines") != nil && severalLines(body) {
			return fmt.Errorf("%w; for one request a line, give --lines", err)
		}
		return err
	})
	return req, err
}

func severalLines(body []byte) bool {
	first, rest, _ := bytes.Cut(bytes.TrimSpace(body), []byte("\n"))
	return len(rest) > 0 && json.Valid(first)
}

func (in *input) decode(body []byte) (*wire.Request, error) {
	decode := wire.Decode
	if in.lines {
		decode = in.decoder.Decode
	}
	req, err := decode(winnow.Format(in.format), body)
	if err != nil {
		return nil, err
	}
	if !in.anyBytes && !utf8.Valid(body) {
		line := 0
		for text := range bytes.Lines(body) {
			if line++; !utf8.Valid(text) {
				break
			}
		}
		return nil, fmt.Errorf("line %d, text that is not UTF-8, which no provider takes: save the file as UTF-8", line)
	}
	if in.model != "" {
		req.Model = in.model
	}
	return req, nil
}

// answer prints reply's answer to the request in FILE or standard input or,
// with --lines, to each of them. An answer that comes with an error is printed
// only in the first case.
func (in *input) answer(cmd *cobra.Command, args []string, reply func(*wire.Request) ([]byte, error)) error {
	if in.lines {
		return withText(cmd, pathIn(args), func(text io.Reader) error { return in.answerLines(text, cmd.OutOrStdout(), reply) })
	}
	req, err := in.read(cmd, pathIn(args))
	if err != nil {
		return err
	}
	out, err := reply(req)
	if out != nil {
		err = errors.Join(err, printLine(cmd.OutOrStdout(), out))
	}
	return err
}

// answerLines goes on after a line that fails, and returns the gravest error.
func (in *input) answerLines(text io.Reader, stdout io.Writer, reply func(*wire.Request) ([]byte, error)) error {
	lines := bufio.NewReaderSize(text, 1<<16)
	var line []byte
	var gravest error
	answered, failed := 0, 0
	for number := 1; ; number++ {
		var err error
		if line, err = readLine(lines, line[:0]); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return fmt.Errorf("line %d: %w", number, err)
		}
		if len(bytes.TrimSpace(line)) == 0 {
			continue
		}
		answered++
		out, err := in.answerLine(line, number, reply)
		if err != nil {
			if failed++; status(err) > status(gravest) {
				gravest = err
			}
			out, _ = json.Marshal(map[string]string{"error": message(err)}) // strings always encode
		}
		if err := printLine(stdout, out); err != nil {
			return err
		}
	}
	switch {
	case answered == 0:
		return errors.New("the input is empty")
	case failed > 0:
		return fmt.Errorf("%d of %d lines failed, such as %w", failed, answered, gravest)
	}
	return nil
}

func (in *input) answerLine(line []byte, number int, reply func(*wire.Request) ([]byte, error)) ([]byte, error) {
	line = bytes.TrimRight(line, "\r\n")
	req, err := in.decode(line)
	if err != nil {
		switch bare := string(bytes.TrimSpace(line)); {
		case bare == "{" || bare == "[":
			return nil, fmt.Errorf("line %d: the JSON goes on past the line; for one request on many lines, leave out --lines", number)
		case strings.Contains(bare, "}\r{") || strings.Contains(bare, "]\r["):
			return nil, fmt.Errorf("line %d: a carriage return alone does not end a line: save the file with LF or CRLF", number)
		}
		// To the decoder, every line is the first.
		if rest, ok := strings.CutPrefix(message(err), "line 1, "); ok {
			return nil, fmt.Errorf("line %d, %s", number, rest)
		}
		return nil, fmt.Errorf("line %d: %w", number, err)
	}
	out, err := reply(req)
	if err != nil {
		return nil, fmt.Errorf("line %d: %w", number, err)
	}
	return out, nil
}

// readLine appends the next line to line. Of one that is past the limit it keeps
// only enough to be refused. bufio.Scanner would stop there instead, and
// searches a long line again after every read.
func readLine(r *bufio.Reader, line []byte) ([]byte, error) {
	for {
		piece, err := r.ReadSlice('\n')
		if len(line) <= wire.MaxBodyBytes {
			line = append(line, piece...)
		}
		switch {
		case errors.Is(err, bufio.ErrBufferFull):
		case errors.Is(err, io.EOF) && len(line) > 0:
			return line, nil
		default:
			return line, err
		}
	}
}

func printLine(w io.Writer, text []byte) error {
	_, err := w.Write(append(bytes.TrimSpace(text), '\n'))
	return err
}
