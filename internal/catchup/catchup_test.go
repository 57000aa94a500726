package catchup

import (
	"bytes"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"drover/engine/workflow"
	"drover/internal/catchup/smeetest"
	"drover/internal/config"
	"drover/internal/githubtest"
)

const labelled = `go by ada on "approved"`

func (f *fixture) label() *githubtest.Issue {
	return f.repo.OpenIssue("ada", "Title", "approved", "go")
}

func TestMissedEventsComeOnceInOrderWithTheApprovedText(t *testing.T) {
	for _, via := range []string{config.ViaWebhook, config.ViaSmee, config.ViaPoll} {
		t.Run(via, func(t *testing.T) {
			f := newFixture(t, via)
			issue := f.label()
			issue.Edit("mallory", "", "edited afterwards")
			issue.Comment("ada", "/drover cancel")
			issue.Comment("ada", "just prose")
			for range 120 { // onto a second page
				f.repo.OpenIssue("bo", "Unlabelled", "")
			}
			f.counts("payloads", f.once(), 3)
			f.restart()
			f.counts("payloads after a restart", f.once(), 0)
			f.has(issue.Number, labelled, "cancel")
		})
	}
}

func TestAPassCostsOneCallWhenNothingWasMissed(t *testing.T) {
	f := newFixture(t, config.ViaWebhook)
	f.openPort()
	for range 50 {
		f.task(f.label().Number)
	}
	f.repo.Check(f.repo.Head("main"), "test", "success")
	f.once()
	f.counts("payloads", len(f.gh.Calls(getPayload)), 1) // the installation's, from before the port opened

	f.grew = f.grew.Add(-time.Duration(config.Defaults("").Events.Interval))
	before := len(f.gh.Calls())
	f.once()
	f.counts("calls, though the last burst fills more than a page", len(f.gh.Calls())-before, 1)
}

func TestAnOKIsNotTakenForStored(t *testing.T) {
	f := newFixture(t, config.ViaWebhook)
	f.app.Intercept(func(githubtest.Delivery) githubtest.Fate { return githubtest.Fate{Vanish: true} })
	issue := f.label()
	f.once()
	f.has(issue.Number, labelled)
}

func TestANewStoreDoesNotRepeatAnothersWork(t *testing.T) {
	f := newFixture(t, config.ViaWebhook)
	missed := f.label()
	f.must(f.gh.Flush(f.ctx))
	f.openPort()
	delivered := f.label()
	f.must(f.gh.Flush(f.ctx))
	f.newStore()
	f.once()
	f.has(missed.Number, labelled)
	f.has(delivered.Number)
}

func TestHintsCostLittle(t *testing.T) {
	f := newFixture(t, config.ViaPoll)
	report := func(n int) {
		for i := range n {
			f.repo.Status(f.repo.Head("main"), fmt.Sprint("test-", i), "success")
		}
	}
	report(3)
	f.counts("with no task", f.once(), 0)
	f.task(1)
	report(3)
	f.counts("with a task", f.once(), 3)
	f.has(1, "hint checks")
	report(maxHints + 1)
	f.counts("for a flood", f.once(), 0)
	f.has(1, "hint checks", "hint all")
}

func TestAFailedPassLosesNothing(t *testing.T) {
	f := newFixture(t, config.ViaPoll)
	issue := f.label()
	issue.Comment("ada", "/drover cancel")
	f.must(f.gh.Flush(f.ctx))
	f.restart()
	f.gh.Inject(githubtest.Fault{On: getPayload, Skip: 1, Times: 1, Status: http.StatusBadGateway})
	if f.catchUp(f.ctx) == nil || closed(f.CaughtUp()) {
		t.Fatal("a failed pass counted")
	}
	f.once()
	f.has(issue.Number, labelled, "cancel")
}

func TestAnUnreadableDeliveryIsSkipped(t *testing.T) {
	f := newFixture(t, config.ViaPoll)
	spoiled := f.label()
	f.gh.Inject(githubtest.Fault{On: getPayload, Times: 1, Rewrite: func([]byte) []byte { return []byte(`{"request":{"payload":{"issue":"?"}}}`) }})
	f.once()
	spoiled.Comment("ada", "/drover status")
	f.once()
	f.has(spoiled.Number, "status")
}

func TestPastTheLogLabelsAreFoundAndTasksLookAgain(t *testing.T) {
	f := newFixture(t, config.ViaWebhook)
	f.task(99)
	lost, withdrawn := f.label(), f.label()
	lost.Edit("mallory", "", "edited")
	withdrawn.Unlabel("ada", "go")
	f.must(f.gh.Flush(f.ctx))
	f.app.ExpireDeliveries()
	logged := f.label()
	f.must(f.Store.SetMemo(f.ctx, markMemo, mark{Read: time.Now().Add(-4 * 24 * time.Hour)}))

	for range 2 {
		f.once()
		f.has(lost.Number, `go by ada on "edited", late`)
		f.has(withdrawn.Number)
		f.has(logged.Number, labelled, labelled+", late")
		f.has(99, "hint all")
	}
	f.counts("searches", len(f.gh.Calls("GET /repos/acme/app/issues")), 1)
}

func TestWakingHoldsUntilThePassIsDone(t *testing.T) {
	f := newFixture(t, config.ViaWebhook)
	f.restart()
	f.gh.Inject(githubtest.Fault{On: listLog, Times: 1, Status: http.StatusBadGateway})
	f.run()
	f.wait("the first pass, through a failure", f.CaughtUp())

	issue := f.label()
	f.must(f.gh.Flush(f.ctx))
	f.Wake()
	f.wait("the pass on waking", f.CaughtUp())
	f.has(issue.Number, labelled)
}

func TestAPassFromBeforeAWakeDoesNotCountForIt(t *testing.T) {
	f := newFixture(t, config.ViaWebhook)
	f.gh.Inject(githubtest.Fault{On: listLog, Times: 1, After: f.Wake})
	if f.once(); closed(f.CaughtUp()) {
		t.Error("caught up")
	}
}

func TestAnAppWithNoLogHoldsNothing(t *testing.T) {
	f := newFixture(t, config.ViaWebhook)
	f.gh.Inject(githubtest.Fault{On: listLog, Status: http.StatusNotFound})
	f.Wake()
	if f.once(); !closed(f.CaughtUp()) {
		t.Error("not caught up")
	}
}

func TestPolling(t *testing.T) {
	f := newFixture(t, config.ViaPoll)
	f.Events.Interval = workflow.Duration(20 * time.Millisecond)
	f.restart()
	f.run()
	f.wait("the first pass", f.CaughtUp())
	f.gets(f.label().Number, labelled)
}

func onSmee(t *testing.T) (*fixture, *smeetest.Server) {
	f, smee := newFixture(t, config.ViaSmee), smeetest.New(t)
	f.Events.SmeeURL = smee.Channel
	f.app.SetHook(smee.Channel)
	return f, smee
}

func TestSmeeBringsEventsAndSurvivesALostConnection(t *testing.T) {
	f, smee := onSmee(t)
	f.run()
	f.wait("the channel", smee.Joined)
	issue := f.label()
	issue.Comment("ada", "/drover steer "+strings.Repeat("long ", 13_000)) // over a Scanner's line
	f.gets(issue.Number, labelled, "steer")

	smee.CloseClientConnections()
	issue.Comment("ada", "/drover cancel")
	f.gets(issue.Number, labelled, "steer", "cancel")
}

func TestSmeeIsTrustedOnlyForSignedHints(t *testing.T) {
	f, smee := onSmee(t)
	issue := f.label()
	issue.Comment("ada", "/drover retry")
	f.repo.Status(f.repo.Head("main"), "test", "success")
	f.once()
	log := f.app.Deliveries()
	f.newStore()
	f.task(99)

	post := func(event string, change func([]byte) []byte) {
		d := log[slices.IndexFunc(log, func(d githubtest.Delivery) bool { return d.Event == event })]
		f.receive(f.ctx, Frame{Event: event, GUID: "new", Signature: d.Header.Get("X-Hub-Signature-256"), Body: change(d.Payload)})
	}
	post("issue_comment", bytes.Clone)
	post("status", func(body []byte) []byte { return append(bytes.Clone(body), ' ') })
	f.has(issue.Number)
	f.has(99)
	post("status", bytes.Clone)
	f.has(99, "hint checks")

	smee.Close()
	if err := ListenSmee(f.ctx, smee.Channel, nil, nil); err == nil || strings.Contains(err.Error(), "/channel") {
		t.Errorf("the error must not give the channel away: %v", err)
	}
}
