package notify

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"drover/engine"
	"drover/internal/secrets"
	"drover/internal/text"
)

const maxDetail = 1000

// Alert is the JSON that is posted. The first five fields are herdr-orchestrator's.
type Alert struct {
	TaskID string
	Issue  int
	State  string
	Kind   engine.AlertKind
	Detail string

	ID    string // the same in every try
	Time  time.Time
	Task  string // owner/repo#N
	Title string
	URL   string
	PRURL string `json:",omitzero"`
}

func newAlert(t engine.Task, a engine.Alert) Alert {
	return Alert{
		TaskID: fmt.Sprint("issue-", t.Issue), Issue: t.Issue, State: a.State, Kind: a.Kind, Detail: text.Cut(secrets.Redact(a.Text), maxDetail),
		ID: rand.Text(), Time: time.Now().UTC(), Task: t.Name(), Title: secrets.Redact(t.Approval.Title),
		URL: fmt.Sprint(t.Repo.URL, "/issues/", t.Issue), PRURL: t.PR.URL,
	}
}

func encodeJSON(a Alert) ([]byte, error) { return json.Marshal(a) }

var headlines = map[engine.AlertKind]string{
	engine.AlertEscalated: "has stopped, and needs a person",
	engine.AlertNamed:     "raised an alert",
	engine.AlertWaiting:   "is waiting for a person",
	engine.AlertBaseRed:   "was merged, and its base went red",
}

func encodeSlack(a Alert) ([]byte, error) {
	message := fmt.Sprintf("<%s|%s> %s", a.URL, a.Task, headlines[a.Kind])
	for _, untrusted := range []string{a.Title, a.Detail} {
		if line := text.Line(untrusted); line != "" {
			message += "\n`" + slackCode.Replace(line) + "`"
		}
	}
	return json.Marshal(map[string]any{"text": message, "unfurl_links": false, "unfurl_media": false})
}

// slackCode keeps text within its code span, where it mentions nobody.
var slackCode = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;", "`", "'")
