package main

import (
	"bufio"
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	_ "embed"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"drover/internal/githubtest"
	"drover/internal/rig"
)

const (
	connections  = 32
	payloadBytes = 11_000
	warmUp       = 2 * time.Second
	loadFor      = 8 * time.Second
)

//go:embed probot.mjs
var probotServer string

func (b *bench) webhooks() error {
	return b.withScene(rig.Options{Agent: rig.Oblige}, func(s scene) error {
		pulls, err := s.waitingTasks(20)
		if err != nil {
			return err
		}
		requests, err := s.checkRunRequests(pulls)
		if err != nil {
			return err
		}
		rate, p99, err := load(s.Listen, requests)
		if err != nil {
			return err
		}
		row("Signed 11 KB check_run webhooks a second, a tenth stored", "%.0f (p99 %s)", rate, millis(p99))
		if b.probot == "" {
			return nil
		}
		return s.withProbot(func(address string) error {
			peer, p99, err := load(address, requests)
			if err == nil {
				row("The same for Probot, with an empty handler and no storage", "%.0f (p99 %s); Drover is %.2f times that", peer, millis(p99), rate/peer)
			}
			return err
		})
	})
}

// request is an HTTP request that lacks only its delivery's id.
type request struct{ head, rest []byte }

// checkRunRequests returns signed deliveries, of which every tenth is for a task's head.
func (s scene) checkRunRequests(pulls []*githubtest.Pull) (requests []request, err error) {
	sample := pulls[0].Head()
	s.Repo.Check(sample, "lint", "success")
	if err := s.GitHub.Flush(s.ctx); err != nil {
		return nil, err
	}
	deliveries := s.App.Deliveries()
	var payload map[string]any
	if err := json.Unmarshal(deliveries[slices.IndexFunc(deliveries, func(d githubtest.Delivery) bool {
		return d.Event == "check_run" && d.Action == "completed" && bytes.Contains(d.Payload, []byte(`"lint"`))
	})].Payload, &payload); err != nil {
		return nil, err
	}
	// GitHub's payloads are mostly URL fields, so those make up the size.
	var template []byte
	for i := 0; len(template) < payloadBytes; i++ {
		payload["repository"].(map[string]any)[fmt.Sprint("field", i, "_url")] = fmt.Sprint("https://github.example/acme/widgets/", s.random.Uint64())
		if template, err = json.Marshal(payload); err != nil {
			return nil, err
		}
	}
	for i := range 10 * len(pulls) {
		sha := fmt.Sprintf("%040x", s.random.Uint64())
		if i%10 == 0 {
			sha = pulls[i/10].Head()
		}
		body := bytes.ReplaceAll(template, []byte(sample), []byte(sha))
		mac := hmac.New(sha256.New, []byte(s.App.WebhookSecret))
		mac.Write(body)
		requests = append(requests, request{fmt.Appendf(nil, "POST /webhook HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"+
			"Content-Length: %d\r\nX-GitHub-Event: check_run\r\nX-Hub-Signature-256: sha256=%x\r\nX-GitHub-Delivery: ", len(body), mac.Sum(nil)),
			append([]byte("\r\n\r\n"), body...)})
	}
	return requests, nil
}

// load sends requests over bare connections, to leave the processors to the server.
func load(address string, requests []request) (perSecond float64, p99 time.Duration, err error) {
	var (
		group errgroup.Group
		took  [connections]samples
		start = time.Now().Add(warmUp)
	)
	for c := range connections {
		group.Go(func() error {
			conn, err := net.Dial("tcp", address)
			if err != nil {
				return err
			}
			defer conn.Close()
			replies, buffer := bufio.NewReader(conn), []byte(nil)
			for i := c * 7; time.Since(start) < loadFor; i++ {
				r, sent := requests[i%len(requests)], time.Now()
				buffer = append(fmt.Appendf(append(buffer[:0], r.head...), "%x-%d", sent.UnixNano(), c), r.rest...)
				if err := exchange(conn, replies, buffer); err != nil {
					return err
				}
				if sent.After(start) {
					took[c].add(time.Since(sent))
				}
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return 0, 0, err
	}
	all := slices.Concat(took[:]...)
	return float64(len(all)) / loadFor.Seconds(), all.quantile(0.99), nil
}

func exchange(conn net.Conn, replies *bufio.Reader, request []byte) error {
	if _, err := conn.Write(request); err != nil {
		return err
	}
	reply, err := http.ReadResponse(replies, nil)
	if err != nil {
		return err
	}
	defer reply.Body.Close()
	if reply.StatusCode/100 != 2 {
		return fmt.Errorf("a webhook was answered with %s", reply.Status)
	}
	_, err = io.Copy(io.Discard, reply.Body)
	return err
}

func (s scene) withProbot(f func(address string) error) error {
	node := exec.CommandContext(s.ctx, "node", "--input-type=module", "--eval", probotServer)
	node.Dir, node.Stderr = s.probot, os.Stderr
	node.Env = append(os.Environ(), "WEBHOOK_SECRET="+s.App.WebhookSecret, "PRIVATE_KEY="+string(s.App.PrivateKey))
	out, err := node.StdoutPipe()
	if err != nil {
		return err
	}
	if err := node.Start(); err != nil {
		return err
	}
	defer func() { _, _ = node.Process.Kill(), node.Wait() }()
	var address string
	if _, err := fmt.Fscanln(out, &address); err != nil {
		return fmt.Errorf("starting Probot in %s: %w", s.probot, err)
	}
	return f(address)
}
