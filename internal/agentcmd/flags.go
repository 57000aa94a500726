package agentcmd

import (
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"strconv"
	"strings"

	"drover/engine"
	"drover/internal/mailbox"
	"drover/internal/run"
)

// finding splits at the first line number, since a path or the text may hold a colon.
var finding = regexp.MustCompile(`(?s)^(.+?):([1-9][0-9]{0,8}):\s*(\S.*)$`)

func addFinding(req *run.Request, value string) error {
	parts := finding.FindStringSubmatch(value)
	if parts == nil {
		return errors.New(`give PATH:LINE:TEXT, as in "cmd/main.go:12:the error is dropped"`)
	}
	line, err := strconv.Atoi(parts[2])
	req.Findings = append(req.Findings, engine.Finding{Path: parts[1], Line: line, Message: parts[3]})
	return err
}

func addEvidence(req *run.Request, value string) error {
	number, evidence, _ := strings.Cut(value, "=")
	n, err := strconv.Atoi(number)
	if err != nil || n < 1 || strings.TrimSpace(evidence) == "" {
		return errors.New(`give the criterion's number and your evidence, as in "2=TestLogin covers it"`)
	}
	if _, twice := req.Evidence[n]; twice {
		return fmt.Errorf("criterion %d is given twice", n)
	}
	if req.Evidence == nil {
		req.Evidence = map[int]string{}
	}
	req.Evidence[n] = evidence
	return nil
}

func addPlan(req *run.Request, path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	// A plan that reaches the limit is refused as part of the whole request.
	data, err := io.ReadAll(io.LimitReader(file, mailbox.MaxRequest))
	req.Plan = strings.TrimPrefix(string(data), "\ufeff")
	if err == nil && strings.TrimSpace(req.Plan) == "" {
		return errors.New("the file is empty")
	}
	return err
}
