package handlers

import (
	"strings"
	"testing"

	"drover/engine"
	"drover/internal/text"
)

var commands = map[string]engine.Command{
	"/drover cancel":                                {Verb: engine.Cancel},
	"\ufeff  /Drover   CANCEL  \r\n":                {Verb: engine.Cancel},
	"/drover\u00a0cancel.":                          {Verb: engine.Cancel},
	"Wrong.\r\n/drover cancel\r\nSorry.":            {Verb: engine.Cancel},
	"Wrong.  \n  /drover cancel":                    {Verb: engine.Cancel},
	"/drover cancel\n--\nSent from a tram":          {Verb: engine.Cancel},
	"> /drover retry\n\n/drover cancel":             {Verb: engine.Cancel},
	"<code>x</code>\n/drover cancel":                {Verb: engine.Cancel},
	"/drover cancel\n/drover retry":                 {Verb: engine.Cancel},
	"/drover":                                       {Verb: engine.Help},
	"/drover\ncancel":                               {Verb: engine.Help},
	"/drover cancle":                                {Verb: "cancle"},
	"/cancel":                                       {Verb: engine.Cancel, Bare: true},
	"/retry use *Go*":                               {Verb: engine.Retry, Text: "use *Go*", Bare: true},
	"/drover pack a/b\nThanks":                      {Verb: engine.Pack, Text: "a/b"},
	"/drover steer A\n/drover cancel":               {Verb: engine.Steer, Text: "A"},
	"/drover steer\r\nRun:\r\n```\r\n/retry\r\n```": {Verb: engine.Steer, Text: "Run:\n```\n/retry\n```"},
}

var notCommands = []string{
	"", "cancel", "please /drover cancel", "/drovers cancel", "/cancellation", "/retry-all", "/drover.yml is wrong", "/status",
	"> /drover cancel", "> he said\n/drover cancel", "- /drover cancel", "# /drover cancel", `\/drover cancel`,
	"```\n/drover cancel\n```", "~~~\n/drover cancel", "    /drover cancel", "\t/drover cancel",
	"`/drover cancel`", "a `b\n/drover cancel\n`", "[a\n/drover cancel\n](u)",
	"<!--\n/drover cancel\n-->", "<!--\n\n/drover cancel\n\n-->", "a <!--\n/drover cancel\n-->",
	"/drover cancel\n\n" + strings.Repeat("[a](", maxLinks+1),
	"<pre>\n\n/drover cancel\n\n</pre>", "<blockquote>\n\n/drover cancel\n\n</blockquote>", "a <code>\n/drover cancel\n</code>",
}

func TestParseCommand(t *testing.T) {
	for body, want := range commands {
		if got, ok := ParseCommand(body); !ok || got != want {
			t.Errorf("%q: got %+v, %v; want %+v", body, got, ok, want)
		}
	}
	for _, body := range notCommands {
		if got, ok := ParseCommand(body); ok {
			t.Errorf("%q: got %+v", body, got)
		}
	}
}

func FuzzParseCommand(f *testing.F) {
	for body := range commands {
		f.Add(body)
	}
	for _, body := range notCommands {
		f.Add(body)
	}
	f.Fuzz(func(t *testing.T, body string) {
		command, ok := ParseCommand(body)
		if ok && (command.Verb == "" || len(command.Verb) > maxVerb || command.Bare && command.Verb != engine.Cancel && command.Verb != engine.Retry) {
			t.Errorf("got %+v", command)
		}
		plain := lineEnds.Replace(body)
		if crlf, _ := ParseCommand(strings.ReplaceAll(plain, "\n", "\r\n")); crlf != command {
			t.Errorf("with CRLF: %+v, without: %+v", crlf, command)
		}
		for _, harmless := range []string{"> " + strings.ReplaceAll(plain, "\n", "\n> "), text.Fence(body), text.Prose(body)} {
			if command, ok := ParseCommand(harmless); ok {
				t.Errorf("%q gives %+v", harmless, command)
			}
		}
	})
}
