package main

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"time"
)

const (
	scriptedAgentArg = "scripted-agent"
	slowWords        = "take your time"
	regressionTest   = "expect 08:09 489\n"
)

// agent stands in for a model. It uses only what a real one gets: the task
// file, the checkout and drover agent finish.
type agent struct {
	narrator string
	task     string
}

func (a agent) work() error {
	taskFile := os.Getenv("DROVER_TASK_FILE")
	a.task = read(taskFile) + read(filepath.Join(filepath.Dir(taskFile), "issue.md")) // later rounds have the issue there
	switch role, bug := os.Getenv("DROVER_ROLE"), strings.Contains(a.task, bugTitle); {
	case role == "trial":
		return a.finish("--verdict", "ready")
	case role == "triager" && strings.Contains(a.task, epicTitle):
		return a.plan()
	case role == "triager":
		return a.finish("--verdict", "accept", "--summary", "It is small and clear.")
	case role == "reviewer" && bug && !strings.Contains(read("test.sh"), regressionTest):
		return a.finish("--verdict", "request_changes", "--summary", "The fix is right, but nothing tests it.",
			"--finding", "clock.sh:7:Add a test with leading zeros.")
	case role == "reviewer":
		return a.finish("--verdict", "approve", "--summary", "It does what the issue asks.")
	case bug && read("clock.sh") == sample("clock.sh"):
		return a.fix()
	case bug:
		a.aside("adds the test that the reviewer asked for")
		return errors.Join(write("test.sh", read("test.sh")+regressionTest), a.finish("--summary", "Test a time with leading zeros."))
	}
	return a.improvise()
}

// fix gets it wrong at first, so that Drover's verification sends it back.
func (a agent) fix() error {
	const broken = "hours * 60 + minutes"
	a.aside("strips zeros from the wrong end, and calls finish")
	if err := write("clock.sh", strings.Replace(sample("clock.sh"), broken, "${hours%0} * 60 + ${minutes%0}", 1)); err != nil {
		return err
	}
	flags := []string{"--title", "Read times with leading zeros as decimal", "--summary", "The shell took 08 and 09 for octal numbers.",
		"--note", "Shell arithmetic reads a leading zero as octal."}
	refusal := a.finish(flags...)
	if refusal == nil {
		return errors.New("a broken change was accepted")
	}
	a.aside("is told that verify failed, with nothing pushed: " + regexp.MustCompile(`to_minutes \S+ gave.*`).FindString(refusal.Error()))
	a.aside("repairs it in the same run, and calls finish again")
	return errors.Join(write("clock.sh", strings.Replace(sample("clock.sh"), broken, "${hours#0} * 60 + ${minutes#0}", 1)), a.finish(flags...))
}

func (a agent) plan() error {
	file := filepath.Join(".git", "plan.yml") // not part of the change
	return errors.Join(write(file, sample("plan.yml")), a.finish("--verdict", "accept", "--summary", "It is four changes.", "--plan", file))
}

// improvise answers an issue that the script does not know with a file of its own.
func (a agent) improvise() error {
	if strings.Contains(strings.ToLower(a.task), slowWords) {
		fmt.Println("Thinking for a minute...")
		time.Sleep(time.Minute)
	}
	page := fmt.Sprintf("page-%.3x.md", sha256.Sum256([]byte(os.Getenv("DROVER_TASK_FILE"))))
	if err := write(page, "A model would have written this page.\n"); err != nil {
		return err
	}
	flags := []string{"--summary", "Add " + page + "."}
	refusal := a.finish(flags...)
	if refusal == nil {
		return nil
	}
	for _, ack := range regexp.MustCompile(`--ack (\d+)`).FindAllStringSubmatch(refusal.Error(), -1) {
		flags = append(flags, "--ack", ack[1])
	}
	return a.finish(flags...)
}

func (a agent) finish(flags ...string) error {
	out, err := exec.Command(os.Getenv("DROVER_BIN"), append([]string{"agent", "finish"}, flags...)...).CombinedOutput()
	fmt.Print(string(out))
	if err != nil {
		return fmt.Errorf("finish: %w: %s", err, out)
	}
	return nil
}

func (a agent) aside(what string) {
	fmt.Println("The agent", what+".")
	if resp, err := http.PostForm(a.narrator, url.Values{"who": {os.Getenv("DROVER_ROLE")}, "what": {what}}); err == nil {
		resp.Body.Close()
	}
}

func read(name string) string {
	data, _ := os.ReadFile(name) // a missing file says nothing
	return string(data)
}

func write(name, content string) error { return os.WriteFile(name, []byte(content), 0o644) }
