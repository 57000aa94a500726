package handlers

import (
	"bytes"
	"regexp"
	"strings"
	"unicode"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	mdtext "github.com/yuin/goldmark/text"

	"drover/engine"
	"drover/internal/text"
)

const (
	// maxVerb bounds an unknown verb, which the reply quotes.
	maxVerb = 40
	// maxLinks is the most that a comment with a command may have. Anyone can
	// comment, and parsing takes quadratic time in links that are left open.
	maxLinks = 200
)

var (
	commandLine = regexp.MustCompile(`(?i)^/(drover|cancel|retry)(?:[\s\p{Zs}]|[.,:!]+(?:\s|$)|$)`)
	mayCommand  = regexp.MustCompile(`(?im)^ *(?:/drover|/cancel|/retry)`)
	// quotingTag finds the HTML that quotes or shows as code what is inside it.
	quotingTag = regexp.MustCompile(`(?i)<(/?)(?:blockquote|pre|code|q|samp|kbd|tt)[\s>]`)
	lineEnds   = strings.NewReplacer("\r\n", "\n", "\r", "\n")
	markdown   = goldmark.DefaultParser()
)

// ParseCommand returns the first command in a comment, with its verb and text.
// A command starts a line of the author's own prose: not in a quote, a list,
// code or an HTML comment. Its text runs to the next command or the end.
func ParseCommand(body string) (engine.Command, bool) {
	body = lineEnds.Replace(strings.TrimPrefix(body, "\ufeff"))
	if !mayCommand.MatchString(body) || strings.Count(body, "](") > maxLinks {
		return engine.Command{}, false
	}
	starts := commandStarts([]byte(body))
	if len(starts) == 0 {
		return engine.Command{}, false
	}
	end := append(starts, len(body))[1]
	return readCommand(body[starts[0]:end]), true
}

func readCommand(s string) engine.Command {
	word, rest := cutWord(s)
	command := engine.Command{Verb: engine.Verb(word[1:]), Bare: true}
	if word == "/drover" {
		word, rest = cutWord(rest)
		command = engine.Command{Verb: engine.Verb(text.Cut(word, maxVerb))}
	}
	switch command.Verb {
	case "":
		command.Verb = engine.Help
	case engine.Retry, engine.Steer, engine.Answer, engine.Reject:
		command.Text = strings.TrimSpace(rest)
	default: // what follows on other lines is prose
		line, _, _ := strings.Cut(rest, "\n")
		command.Text = strings.TrimSpace(line)
	}
	return command
}

// cutWord returns the next word on the line, in lower case and without the
// punctuation that ends a sentence.
func cutWord(s string) (word, rest string) {
	word = strings.TrimLeftFunc(s, func(r rune) bool { return r != '\n' && unicode.IsSpace(r) })
	if i := strings.IndexFunc(word, unicode.IsSpace); i >= 0 {
		word, rest = word[:i], word[i:]
	}
	return strings.ToLower(strings.TrimRight(word, ".,:!")), rest
}

// commandStarts returns the offset of each command.
func commandStarts(source []byte) (starts []int) {
	quoted := 0 // how many quoting tags are open
	countTags := func(html []byte) {
		for _, tag := range quotingTag.FindAllSubmatch(html, -1) {
			if len(tag[1]) == 0 {
				quoted++
			} else if quoted > 0 {
				quoted--
			}
		}
	}
	for block := markdown.Parse(mdtext.NewReader(source)).FirstChild(); block != nil; block = block.NextSibling() {
		switch block := block.(type) {
		case *ast.HTMLBlock:
			countTags(block.Lines().Value(source))
			if block.HasClosure() {
				countTags(block.ClosureLine.Value(source))
			}
		case *ast.Paragraph, *ast.Heading: // a line of dashes makes a heading of the line above
			for inline := block.FirstChild(); inline != nil; inline = inline.NextSibling() {
				switch inline := inline.(type) {
				case *ast.RawHTML:
					countTags(inline.Segments.Value(source))
				case *ast.Text:
					if at := inline.Segment.Start; quoted == 0 && startsCommand(source, at) {
						starts = append(starts, at)
					}
				}
			}
		}
	}
	return starts
}

func startsCommand(source []byte, at int) bool {
	before := bytes.TrimRight(source[:at], " ")
	return (len(before) == 0 || before[len(before)-1] == '\n') && commandLine.Match(source[at:])
}
