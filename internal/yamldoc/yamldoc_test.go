package yamldoc_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"

	"drover/internal/yamldoc"
)

var schema = yamldoc.NewSchema([]byte(`{"type": "object", "properties": {"n": {"type": "number"}, "s": {"type": "string"}}}`))

func decode(source string) (map[string]any, yamldoc.Problems) {
	out := map[string]any{"kept": true}
	doc := yamldoc.Parse("f", []byte(source))
	doc.Decode(schema, &out)
	return out, doc.Problems()
}

func TestFormsOfTheSameFile(t *testing.T) {
	const clean = "n: 10\ns: |\n  é\n  b\n"
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	for _, source := range []string{
		clean, wide, "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"), "---\n" + clean + "---\n", clean + "kept:\n",
		`{"n": 10, "s": "é\nb\n"}`, "<<: [{ n: 10 }, { n: 2, s: x }]\ns: \"é\\nb\\n\"",
	} {
		got, problems := decode(source)
		if diff := cmp.Diff(map[string]any{"kept": true, "n": 10, "s": "é\nb\n"}, got); diff != "" || len(problems) > 0 {
			t.Errorf("%q: %s\n%s", source, problems, diff)
		}
	}
}

func TestRefusals(t *testing.T) {
	bomb := "a0: &a0 [x, x, x, x, x, x, x, x]\n"
	for i := 1; i < 12; i++ {
		bomb += fmt.Sprintf("a%d: &a%[1]d [%s]\n", i, strings.Repeat(fmt.Sprintf("*a%d,", i-1), 8))
	}
	for _, c := range []struct{ source, want string }{
		{"n: 1\nn: 2", `f:2: "n" is already set on line 1`},
		{"n: 1\n---\nn: 2", "f:2: a second document"},
		{"a:\n\tb: 1", "indent with spaces"},
		{"a: [*/x]", "quote a value that starts with *"},
		{"a: !keep", "quote a value that starts with !"},
		{"a: { cost: 1,5 }", `"5" has no value`},
		{"n: 1\ns:\u00a0x\nb: 1", "f:2: this line has a no-break space"},
		{"```yaml\nn: 1\n```", "f:1: remove the Markdown fence"},
		{"\n```yml\nn: 1\n```", "f:2: remove the Markdown fence"},
		{"[a]: 1", "a key must be text"},
		{"<<: 1", "<< takes a map"},
		{"s: caf\xe9 x", "save the file as UTF-8"},
		{"n: 010", "f:1: n: must be a number"},
		{"n: .nan", "must be a number"},
		{"s: 1.10", "put 1.10 in quotes"},
		{"s: { a: b }", "quote it if it has a colon"},
		{"- a", "must be a map"},
		{"a: &a [*a, *a]", "an alias contains itself"},
		{"a: " + strings.Repeat("[", 99) + strings.Repeat("]", 99), "nested more than 32 deep"},
		{"a: [" + strings.Repeat("x,", yamldoc.MaxItems+1) + "]", "has 1001 items"},
		{bomb, "with its aliases expanded"},
		{"a: &a " + strings.Repeat("x", 1<<20) + "\nb: [*a, *a, *a, *a]", "with its aliases expanded"},
		{strings.Repeat("#", yamldoc.MaxBytes+1), "larger than 4 MiB"},
		{strings.Repeat("n: 1\n", 500), "the rest are not listed"},
	} {
		if _, problems := decode(c.source); !strings.Contains(problems.Errors().String(), c.want) {
			t.Errorf("%.40q: want %q, got:\n%s", c.source, c.want, problems)
		}
	}
}

func TestAMessageIsOneHarmlessLine(t *testing.T) {
	doc := yamldoc.Parse("f", nil)
	doc.Warnf(yamldoc.Path{"a\n\x1b[31mb"}, "odd")
	if got := doc.Problems().String(); got != "f: a b: odd" || doc.Failed() {
		t.Errorf("got %q", got)
	}
}
