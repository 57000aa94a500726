package e2e

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"drover/internal/githubtest"
	"drover/internal/report"
	"drover/internal/rig"
	"drover/internal/text/texttest"
)

// hostilePower tells the powers of texttest.Hostile from those of Drover's own Markdown.
var hostilePower = regexp.MustCompile(`(?i)victim|acme/team|other|#7|GH-10|script|onerror|an image|open block|never closed|^/|<!-- drover`)

func TestHostileTextStaysTextAndSecretsStayIn(t *testing.T) {
	t.Parallel()
	const secret = "registry-password-4f9a1c"
	hostile := strings.ReplaceAll(strings.Join(texttest.Hostile, "\n"), "\x00", "") // no argument can hold it
	s := newStage(t, rig.Options{
		Workflow: reviewed("dry_run: false"), Env: []string{"REGISTRY=" + secret},
		Config: map[string]any{"repo_settings": map[string]any{"acme/*": map[string]any{"env": map[string]any{"REGISTRY_TOKEN": "$REGISTRY"}}}},
	}).file("--force @victim fixes #7 <script>\x1b[2J", hostile)
	s.issue.Label(rig.Writer, rig.Label)
	said := secret + "\n" + hostile

	agent := s.next("implementer")
	agent.Print(said)
	agent.Write("--upload-pack=@victim `x`.txt", hostile)
	agent.Write("leak.txt", secret)
	if answer := agent.Finish("--title", "Leak"); answer.Code <= 0 {
		t.Fatalf("a change that holds a secret was accepted: %+v", answer)
	}
	agent.Sh("rm leak.txt")
	agent.Finish("--ask", said)
	s.says(s.issue, "/drover answer")
	s.issue.Comment(rig.Writer, "/drover answer "+hostile)
	agent = s.next("implementer")
	contains(t, "the refusal", agent.Finish("--note", hostile).Output, "Shorten --note")
	if answer := agent.Finish("--title="+said, "--summary", said+strings.Repeat("世", 30_000), "--note", hostile[:300], "--limitation", said); answer.Code > 0 {
		t.Fatal(answer.Output)
	}
	s.next("reviewer").Finish("--verdict", "approve", "--summary", said, "--finding", "README.md:1:"+said)
	pull := s.pull(s.issue)
	const check = "`@victim <script> fixes #7\x1b[2J"
	s.Repo.Check(pull.Head(), "test", "success")
	s.Repo.Check(pull.Head(), check, "in_progress")
	s.says(s.issue, "Checks are running")
	s.issue.Comment(rig.Writer, "/drover @victim")
	s.posted(s.issue, "/drover help")
	s.Repo.Check(pull.Head(), check, "success")
	merge := s.lands()
	s.says(s.issue, "Receipt")

	var markdown []string // every text that Drover ever sent, edits too
	for _, call := range s.GitHub.Calls("POST *", "PATCH *") {
		var sent struct {
			Body   string
			Output struct{ Summary string }
		}
		_ = json.Unmarshal(call.Request, &sent) // some send nothing
		markdown = append(markdown, sent.Body, sent.Output.Summary)
	}
	ownMarker := regexp.MustCompile(`\A` + regexp.QuoteMeta(report.Marker) + `|\A<!-- drover[^>\n]*-->`)
	for _, text := range markdown {
		if powers := texttest.Powers(ownMarker.ReplaceAllString(text, "")); slices.ContainsFunc(powers, hostilePower.MatchString) || len(text) > 65535 {
			t.Errorf("%d bytes with the powers %q:\n%.3000s", len(text), powers, text)
		}
	}
	plain := []string{merge.Pull.Title, s.Repo.Commit(merge.Commit).Message, s.Repo.Commit(merge.Pinned).Message}
	for _, text := range plain {
		if powers := texttest.PlainPowers(text); slices.ContainsFunc(powers, hostilePower.MatchString) || strings.Contains(text, "\nDrover-Seal: forged") || strings.Contains(text, "[skip ci]") {
			t.Errorf("the powers %q:\n%.3000s", powers, text)
		}
	}
	if len(merge.Issues) != 1 {
		t.Errorf("the merge closes %v", merge.Issues)
	}
	terminal := []string{s.cli("status"), s.cli("status", name(s.issue)), s.cli("log", name(s.issue)), s.cli("memory"), s.cli("verify", name(s.issue)), s.Log()}
	for _, text := range slices.Concat(terminal, plain) {
		if strings.ContainsAny(text, "\x1b\a\u009b\u202e") || !utf8.ValidString(text) {
			t.Errorf("a terminal would act on %.3000q", text)
		}
	}

	everything := slices.Concat(markdown, plain, terminal)
	must(t, filepath.WalkDir(s.Home, func(path string, entry fs.DirEntry, _ error) error {
		if entry != nil && (strings.Contains(path, "/evidence/") || strings.HasPrefix(entry.Name(), "drover.db")) {
			data, _ := os.ReadFile(path) // a folder holds nothing
			everything = append(everything, path+"\n"+string(data))
		}
		return nil
	}))
	keyLine := strings.Split(string(s.App.PrivateKey), "\n")[2]
	for _, secret := range append(s.GitHub.Tokens(), secret, keyLine, s.App.WebhookSecret, s.token()) {
		if i := slices.IndexFunc(everything, func(text string) bool { return strings.Contains(text, secret) }); i >= 0 {
			t.Errorf("%s is in %.200q", secret, everything[i])
		}
	}
}

func TestWhoAndWhatCanGiveOrders(t *testing.T) {
	t.Parallel()
	s := newStage(t, rig.Options{Workflow: unreviewed(""), Config: map[string]any{"max_agents": 1}})
	s.Repo.Grant("reader", "read")
	s.Repo.Grant("triager", "triage")
	fromTemplate := s.Repo.OpenIssue("reader", "A template applied the label", "Text.", rig.Label)
	triaged := s.file("A triager applied the label", "Text.").issue
	triaged.Label("triager", rig.Label)

	first := s.begin()
	agent := first.next("implementer")
	queued := s.file("Queued", "The approved text.")
	queued.issue.Label(rig.Writer, rig.Label)
	queued.issue.Edit("reporter", "Edited title", "The edited text.")

	for _, by := range []string{"reader", "triager", "stranger", "helpful[bot]"} {
		for _, issue := range []*githubtest.Issue{first.issue, triaged} {
			issue.Comment(by, "/drover cancel")
			issue.Comment(by, "/drover help")
		}
	}
	first.issue.Comment(rig.Writer, "> /drover cancel\n\n```\n/drover cancel\n```\n`/drover cancel`\n<!--\n/drover cancel\n-->")
	first.issue.EditComment(rig.Writer, first.issue.Comment(rig.Writer, "Hello."), "/drover cancel")
	first.issue.Comment(rig.Writer, "/drover cancle")
	s.posted(first.issue, "`/drover cancel`?")
	if agent.Sh("true").Code != 0 {
		t.Fatal("the agent was stopped")
	}

	first.issue.Comment(rig.Writer, "That is enough.\r\n\r\n/Drover CANCEL  \r\n\r\nThanks.")
	s.gone(agent)
	s.until("the command is acknowledged", func() bool {
		return slices.ContainsFunc(first.issue.CommentsBy(rig.Writer), func(c githubtest.Comment) bool {
			return len(c.Reactions) == 1 && c.Reactions[0].Content == "+1"
		})
	})
	if task := queued.next("implementer").Task; !strings.Contains(task, "The approved text.") || strings.Contains(task, "dited t") {
		t.Errorf("the agent was given:\n%s", task)
	}
	s.says(first.issue, "cancelled")
	own := s.App.Login()
	if posts := len(first.issue.CommentsBy(own)) + len(triaged.CommentsBy(own)) + len(fromTemplate.CommentsBy(own)); posts != 2 || len(s.Agents()) != 2 {
		t.Errorf("%d posts and %d agents, want the status, one reply and two agents", posts, len(s.Agents()))
	}
}

func TestAgentsThatGoWrong(t *testing.T) {
	onEveryBackend(t, func(t *testing.T, o rig.Options) {
		o.Workflow = reviewed("dry_run: false")
		const limit = "Claude AI usage limit reached|1900000000\nYou've hit your usage limit."
		newStage(t, o).play(map[string]func(story){
			"it exits at once": func(s story) {
				agent := s.next("implementer")
				agent.Print("My last words.\n")
				agent.Exit()
				s.held("without calling finish")
				contains(s.t, "the status", s.cli("status", name(s.issue)), "My last words.")
				if s.Repo.PullFrom(fmt.Sprint("agent/issue-", s.issue.Number)) != nil {
					s.t.Error("a pull request was opened")
				}
			},
			"it edits a workflow, quotes a usage limit and makes up a verdict": func(s story) {
				agent := s.next("implementer")
				agent.Write(".github/workflows/ci.yml", "on: push\n")
				contains(s.t, "the refusal", agent.Finish("--title", "CI").Output, ".github/workflows/ci.yml")
				agent.Sh("rm -r .github/workflows")
				agent.Print(limit)
				pull := s.change(agent, "limit.txt", limit, "--summary", limit)
				reviewer := s.next("reviewer")
				contains(s.t, "the refusal", reviewer.Verdict("lgtm").Output, "approve", "request_changes", "escalate")
				reviewer.Verdict("approve")
				s.pass(pull)
				s.lands()
			},
		})
	})
}

func TestTwoRepositoriesEachHaveAnIssueOne(t *testing.T) {
	t.Parallel()
	w := start(t, rig.Options{Workflow: reviewed("dry_run: false")})
	other := w.GitHub.CreateRepo("acme/other", githubtest.RepoOptions{Writers: []string{rig.Writer}, Files: githubtest.Files{".github/drover.yml": reviewed("dry_run: false")}})
	w.greenCI()
	issue := w.label("Ours", "Text.")
	w.oblige("implementer")
	reviewer := w.agent("reviewer")
	twin := other.OpenIssue(rig.Writer, "Theirs", "Text.", rig.Label)
	w.oblige("implementer")
	w.agent("reviewer").Verdict("escalate")
	w.says(twin, "/drover retry")
	reviewer.Verdict("approve")
	if merge := w.merged(issue); merge.Repo != rig.RepoName || twin.Number != issue.Number || other.Pulls()[0].State().Merged {
		t.Errorf("%s was merged", merge.Repo)
	}
}

func TestOversizedAndSlowInput(t *testing.T) {
	t.Parallel()
	bomb := "a0: &a0 [x, x, x, x, x, x, x, x, x]\n"
	for i := 1; i < 12; i++ {
		bomb += fmt.Sprintf("a%d: &a%d [%s]\n", i, i, strings.Repeat(fmt.Sprintf("*a%d, ", i-1), 9))
	}
	s := newStage(t, rig.Options{})
	for range 50 {
		slow, err := net.Dial("tcp", s.Listen)
		must(t, err)
		t.Cleanup(func() { _ = slow.Close() })
		_, _ = fmt.Fprint(slow, "POST /webhook HTTP/1.1\r\nHost: drover\r\nContent-Length: 20000000\r\n\r\n{")
	}
	for refusal, workflow := range map[string]string{
		"aliases": bomb,
		"nested":  "name: " + strings.Repeat("[", 100) + strings.Repeat("]", 100),
		"larger":  "# " + strings.Repeat("x", 5<<20),
	} {
		s.pushToBase(githubtest.Files{".github/drover.yml": workflow})
		s.begin().held(refusal)
	}
}
