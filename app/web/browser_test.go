package web_test

import (
	"testing"

	"drover/engine"
	"drover/internal/browsertest"
	"drover/internal/control/controltest"
)

func TestInABrowser(t *testing.T) {
	t.Parallel()
	d := newDashboard(t)
	b := browsertest.Start(t)
	look := func(name, path, selector, text string) {
		t.Helper()
		b.Open(d.url + path)
		b.Sees(selector, text)
		b.Look(name)
	}
	look("empty-activity", "/activity", ".empty", "Nothing to chart")
	look("missing", "/tasks/acme/api/1", "h1", "Not Found")

	// Tasks and charts appear without a reload.
	b.Open(d.url)
	b.Sees("#welcome", "No tasks")
	d.fill(497)
	busy := d.Start(controltest.Repo, controltest.Busy+" with a refactoring")
	d.Start(controltest.Repo, controltest.DryRun+" runs leave the merge to a person")
	d.Start(controltest.Repo, controltest.Revised+" rounding of refunds")
	b.Sees("#done .row", "rounding of refunds")
	b.Sees(".chart", "merged")
	b.Look("overview")

	look("group", "/?group=done&offset=50", "[rel=prev]", "Newer")
	look("activity", "/activity", ".figures", "claude")
	look("ready", "/tasks/acme/api/2", "#headline", "Ready to merge")
	look("merged", "/tasks/acme/api/3", ".timeline", "Refunds are rounded the wrong way")
	look("evidence", "/tasks/acme/api/3?tab=evidence&file=transcript.txt", "#evidence", "completion: pass")
	look("escalated", "/tasks/acme/web/1002", "#reasons", "still fails")

	// A half-typed form outlives updates, and even the end of its command.
	look("running", "/tasks/acme/api/1", ".graph .here", "triage")
	b.Click("#open-steer")
	b.Type("#steer textarea", "Half a")
	_, err := d.Do(t.Context(), busy.Ref(), engine.Cancel, "")
	d.must(err)
	b.Sees("#headline", "Cancelled")
	b.Sees("#open-retry", "retry")
	b.Until(`document.activeElement.value === "Half a" && !document.querySelector("#open-steer")`)
	b.Type("#steer textarea", " thought")
	b.Click("#do-steer")
	b.Sees(".pulse .on", "Live")
	b.Sees("#refusal", "The task has ended")
	b.Sees("#refusal pre", "Half a thought")
	b.Look("refused")
}
