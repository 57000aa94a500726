package doctor

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"os"
	"slices"
	"strings"
	"time"

	"drover"
	"drover/internal/config"
	"drover/internal/github"
	"drover/internal/registration"
)

const (
	// maxSkew is under the 30 s by which the App's tokens are backdated.
	maxSkew     = 25 * time.Second
	callTimeout = 15 * time.Second
	tryAgain    = "see that GitHub is up and that this host can reach it, and run doctor again"
)

// checkGitHub stops at a failure that would make all later checks fail too.
func checkGitHub(ctx context.Context, cfg config.Config, repo string) Report {
	if err := cfg.CheckApp(); err != nil {
		return Report{Fail("config", err.Error(), "add that, or remove the file and let `drover serve` register an App")}
	}
	const keyFix = "generate a private key in the App's settings on GitHub, and save it as "
	keyFile := cfg.Home.Path(cfg.GitHub.PrivateKeyFile)
	key, err := cfg.PrivateKey()
	if err != nil {
		return Report{Fail("key", err.Error(), keyFix+keyFile)}
	}
	app, err := github.New(github.Options{AppID: cfg.GitHub.AppID, Key: key, APIURL: cfg.GitHub.APIURL, Timeout: callTimeout})
	if err != nil {
		return Report{Fail("key", err.Error(), keyFix+keyFile)}
	}
	report := Report{checkClock(ctx, app.Host)}
	if report.Failed() {
		return report
	}
	self, err := app.Identity(ctx)
	if e, ok := errors.AsType[*github.Error](err); ok && (e.Status == http.StatusUnauthorized || e.Final()) {
		return append(report, Fail("key", err.Error(), fmt.Sprintf("make sure that %d is the App's id, or else %s%s", app.ID(), keyFix, keyFile)))
	} else if err != nil {
		return append(report, Fail("key", err.Error(), tryAgain))
	}
	report = append(report, Pass("key", "signed in as %s", self.Login()))

	g := gitHub{cfg, app, self}
	checks := []Check{g.secrets, g.permissions, g.installations, g.deliveries}
	if repo != "" {
		checks = append(checks, func(ctx context.Context) Report { return g.repository(ctx, repo) })
	}
	return append(report, Run(ctx, checks...)...)
}

// checkClock needs no key, which GitHub would refuse from a clock that is wrong.
func checkClock(ctx context.Context, host github.Host) Finding {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	const unreachable = "correct github.api_url, or this host's network or HTTPS_PROXY"
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, host.API+"/", nil)
	if err != nil {
		return Fail("network", err.Error(), unreachable)
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return Fail("network", err.Error(), unreachable)
	}
	defer resp.Body.Close()
	theirs, err := http.ParseTime(resp.Header.Get("Date"))
	if err != nil {
		return Warn("clock", "GitHub did not say what time it is", "make sure that no proxy removes the Date header")
	}
	if skew := time.Since(theirs).Abs().Round(time.Second); skew > maxSkew {
		return Fail("clock", fmt.Sprintf("it differs from GitHub's by %s, so GitHub may refuse the App's tokens", skew),
			"turn on time synchronization, as with `timedatectl set-ntp true`")
	}
	return Pass("clock", "agrees with GitHub's")
}

// gitHub holds the checks that need to be signed in.
type gitHub struct {
	cfg  config.Config
	app  *github.App
	self github.Identity
}

func (g gitHub) secrets(context.Context) (report Report) {
	if _, err := g.cfg.WebhookSecret(); err != nil {
		report = append(report, Fail("secret", err.Error(),
			"set a webhook secret in the App's settings, and save the same in "+g.cfg.Home.Path(g.cfg.GitHub.WebhookSecretFile)))
	}
	for _, name := range []string{g.cfg.GitHub.PrivateKeyFile, g.cfg.GitHub.WebhookSecretFile} {
		path := g.cfg.Home.Path(name)
		if info, err := os.Stat(path); err == nil && info.Mode().Perm()&0o077 != 0 {
			report = append(report, Warn("secret", "other users can read "+path, "chmod 600 "+path))
		}
	}
	return report
}

func (g gitHub) permissions(context.Context) Report {
	const where = " under Permissions & events in the App's settings"
	var report Report
	if lacks := lacking(drover.AppManifest(), g.self.Permissions, g.self.Events); lacks != "" {
		finding := Fail("permissions", "the App lacks "+lacks, "add them"+where+", then accept them in each installation")
		if lacking(drover.AppManifest().WithoutIssueLinks(), g.self.Permissions, g.self.Events) == "" {
			finding.Status = Warning
		}
		report = append(report, finding)
	}
	if g.self.Permissions["workflows"] != "" {
		report = append(report, Warn("permissions", "the App may change workflow files, and through them read a repository's secrets", "remove Workflows"+where))
	}
	if len(report) == 0 {
		return Report{Pass("permissions", "the App has all that Drover needs")}
	}
	return report
}

// lacking names what a manifest asks for and was not granted.
func lacking(manifest drover.Manifest, permissions map[string]string, events []string) string {
	levels := []string{"", "read", "write", "admin"}
	var lacks []string
	for _, name := range slices.Sorted(maps.Keys(manifest.Permissions)) {
		if need := manifest.Permissions[name]; slices.Index(levels, permissions[name]) < slices.Index(levels, need) {
			lacks = append(lacks, need+" on "+name)
		}
	}
	for _, event := range manifest.Events {
		if !slices.Contains(events, event) {
			lacks = append(lacks, "the "+event+" event")
		}
	}
	return strings.Join(lacks, ", ")
}

func (g gitHub) installations(ctx context.Context) (report Report) {
	const subject = "installation"
	installations, err := registration.Installations(ctx, g.app)
	if err != nil {
		return Report{Fail(subject, err.Error(), tryAgain)}
	}
	asked := drover.Manifest{Permissions: g.self.Permissions, Events: g.self.Events}
	for _, in := range installations {
		if !in.Suspended.IsZero() {
			report = append(report, Fail(subject, in.Account.Login+" has suspended the App", "unsuspend it at "+in.URL))
		} else if lacks := lacking(asked, in.Permissions, in.Events); lacks != "" {
			report = append(report, Fail(subject, in.Account.Login+" has not granted "+lacks, "accept the request at "+in.URL))
		}
	}
	repos, err := registration.Repos(ctx, g.app, g.cfg.Serves)
	switch {
	case err != nil:
		return append(report, Fail(subject, err.Error(), tryAgain))
	case len(repos) == 0:
		return append(report, Fail(subject, "the App is on no repository that matches "+strings.Join(g.cfg.Repos, ", "),
			"install it at "+registration.InstallURL(g.self)+", or change `repos` in drover.yaml"))
	case len(repos) == 1:
		return append(report, Pass(subject, "serves %s", repos[0].Name))
	}
	return append(report, Pass(subject, "serves %s and %d more", repos[0].Name, len(repos)-1))
}

func (g gitHub) deliveries(ctx context.Context) Report {
	const subject, setHook = "deliveries", "under Webhook in the App's settings, tick Active and set the URL to "
	via := g.cfg.Events.Via
	want := map[string]string{
		config.ViaWebhook: "this host's public address, ending in /webhook",
		config.ViaSmee:    "events.smee_url",
		config.ViaPoll:    registration.NowhereURL,
	}[via]
	hook, err := registration.HookURL(ctx, g.app)
	if err != nil && !github.Missing(err) {
		return Report{Fail(subject, err.Error(), tryAgain)}
	}
	if hook == "" || via == config.ViaSmee && hook != g.cfg.Events.SmeeURL || via == config.ViaWebhook && hook == registration.NowhereURL {
		return Report{Fail(subject, "the App's webhook does not fit `events.via: "+via+"`", setHook+want)}
	}
	recent, err := registration.Recent(ctx, g.app)
	if err != nil {
		return Report{Fail(subject, err.Error(), tryAgain)}
	}
	if len(recent) == 0 {
		return Report{Warn(subject, "GitHub has logged none lately", "comment on an issue and run doctor again; if there is still none, "+setHook+want)}
	}
	last := recent[0]
	if via == config.ViaPoll || last.OK() {
		return Report{Pass(subject, "by %s; the last was %s, at %s", via, last.Event, last.At.Local().Format(time.DateTime))}
	}
	fix := "start `drover serve`, and see that the App's webhook URL leads to " + g.cfg.Listen + "/webhook; with no public address, set `events.via: poll`"
	if via == config.ViaSmee {
		fix = "see that the smee channel is up, or set `events.via: poll`"
	} else if last.Code == http.StatusBadRequest {
		fix = "the signature was probably refused: give the App and " + g.cfg.GitHub.WebhookSecretFile + " the same secret"
	}
	return Report{Fail(subject, fmt.Sprintf("the last one failed (%s), so events come only with catch-up", last.Status), fix)}
}
