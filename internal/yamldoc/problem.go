package yamldoc

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"drover/internal/text"
)

// Kind says at which stage a problem was found.
type Kind int

// The kinds of problem. All but Warning make the file unusable.
const (
	Invalid  Kind = iota // well formed, but against a rule
	Mismatch             // not of the schema's shape
	Syntax               // not YAML
	Warning
)

// Problem is something wrong at one place in a file. Message is one line that
// may quote the file, so it is untrusted text.
type Problem struct {
	Kind    Kind
	File    string
	Line    int // zero if unknown
	Message string
}

func (p Problem) String() string {
	if p.Line == 0 {
		return p.File + ": " + p.Message
	}
	return fmt.Sprintf("%s:%d: %s", p.File, p.Line, p.Message)
}

// Problems is what is wrong with a file.
type Problems []Problem

// Errors returns the problems that make the file unusable.
func (ps Problems) Errors() Problems {
	return slices.DeleteFunc(slices.Clone(ps), func(p Problem) bool { return p.Kind == Warning })
}

// Warnings returns the others.
func (ps Problems) Warnings() Problems {
	return slices.DeleteFunc(slices.Clone(ps), func(p Problem) bool { return p.Kind != Warning })
}

// Err returns the errors as one, a line each, or nil if there are none.
func (ps Problems) Err() error {
	if errs := ps.Errors(); len(errs) > 0 {
		return errors.New(errs.String())
	}
	return nil
}

func (ps Problems) String() string {
	lines := make([]string, len(ps))
	for i, p := range ps {
		lines[i] = p.String()
	}
	return strings.Join(lines, "\n")
}

const (
	maxProblems = 100 // of each kind, since a hostile file could have millions
	maxMessage  = 600
	maxListed   = 16
	maxCompared = 64  // bytes of a misspelt word
	maxSearched = 300 // options among which its fix is sought
)

// Problems returns what has been reported so far, in the file's order.
func (d *Doc) Problems() Problems {
	slices.SortFunc(d.problems, func(a, b Problem) int {
		return cmp.Or(cmp.Compare(a.Line, b.Line), cmp.Compare(a.Message, b.Message))
	})
	d.problems = slices.Compact(d.problems)
	return d.problems
}

// Failed reports whether there is a problem other than a warning.
func (d *Doc) Failed() bool { return d.count[Invalid]+d.count[Mismatch]+d.count[Syntax] > 0 }

// Errorf reports that the value at path breaks a rule.
func (d *Doc) Errorf(path Path, format string, args ...any) { d.report(Invalid, path, format, args...) }

// Warnf reports that the value at path may not do what its author expects.
func (d *Doc) Warnf(path Path, format string, args ...any) { d.report(Warning, path, format, args...) }

func (d *Doc) report(kind Kind, path Path, format string, args ...any) {
	if d.count[kind] > maxProblems {
		return
	}
	message := fmt.Sprintf(format, args...)
	if len(path) > 0 {
		message = path.String() + ": " + message
	}
	d.add(kind, d.line(path), message)
}

func (d *Doc) add(kind Kind, line int, message string) {
	switch d.count[kind]++; {
	case d.count[kind] > maxProblems+1:
		return
	case d.count[kind] > maxProblems:
		line, message = 0, fmt.Sprintf("more than %d problems of one kind; the rest are not listed", maxProblems)
	}
	d.problems = append(d.problems, Problem{kind, d.file, line, text.Line(text.Cut(message, maxMessage))})
}

// Choices says, once it is printed, how to fix a word that is not one of the options.
func Choices[S ~string](word S, options []S) fmt.Stringer { return choices[S]{word, options} }

type choices[S ~string] struct {
	word    S
	options []S
}

func (c choices[S]) String() string {
	if near := text.Nearest(S(text.Cut(string(c.word), maxCompared)), c.options[:min(len(c.options), maxSearched)]); near != "" {
		return fmt.Sprintf("did you mean %q?", near)
	}
	if len(c.options) == 0 {
		return "none is declared"
	}
	var names []string
	for _, option := range c.options[:min(len(c.options), maxListed)] {
		names = append(names, string(option))
	}
	if len(c.options) > maxListed {
		names = append(names, "...")
	}
	return "use one of " + strings.Join(names, ", ")
}
