package setup

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"drover/app/doctor"
	"drover/internal/config"
	"drover/internal/files"
)

func TestFromAnEmptyHomeToAProvenConfig(t *testing.T) {
	for _, via := range []string{config.ViaPoll, config.ViaSmee, config.ViaWebhook} {
		t.Run(via, func(t *testing.T) {
			o := newOperator(t)
			o.sees("Whoever has the channel's URL can read the payloads")
			port := regexp.MustCompile(`lead to <code>(.*?)</code>`).FindStringSubmatch(o.text)[1]
			o.gh.Tunnel("https://tunnel.test", "http://"+port)
			o.register(o.agent(finishes, "via", via, "public_url", " https://tunnel.test ", "label", "yes: #1", "org", "acme"))
			o.install()
			cfg := o.finish()

			if cfg.Events.Via != via || cfg.Listen != port || !cfg.Serves("acme/app") || cfg.Label != "yes: #1" || !slices.Contains(o.repo.Labels(), cfg.Label) {
				t.Errorf("config %+v, labels %q", cfg, o.repo.Labels())
			}
			for _, name := range []string{"app.pem", "webhook.secret", "drover.yaml"} {
				if info, err := os.Stat(o.home.Path(name)); err != nil || info.Mode().Perm() != 0o600 {
					t.Errorf("%s: %v, %v", name, info, err)
				}
			}
			if report := doctor.Run(o.ctx, doctor.Checks(cfg, "")...); report.Failed() || files.Exists(o.home.Path(draftFile)) {
				t.Errorf("doctor is not content, or the draft is left: %+v", report)
			}
			if conn, err := net.Dial("tcp", port); err == nil {
				conn.Close()
				t.Error("the webhook port is still held")
			}
		})
	}
}

func TestAnotherWayIsOfferedWhenEventsDoNotArrive(t *testing.T) {
	o := newOperator(t)
	o.register(o.agent(finishes, "via", config.ViaWebhook, "public_url", "https://nowhere.invalid"))
	o.install()
	o.await("retry")
	o.sees("GitHub could not deliver the test event")
	if files.Exists(o.home.ConfigFile()) {
		t.Error("an unproven config was written")
	}
	o.click("retry", fields("via", config.ViaSmee))
	if cfg := o.finish(); cfg.Events.SmeeURL != o.smee.Channel {
		t.Errorf("events: %+v", cfg.Events)
	}
}

func TestAnAgentThatDoesNotFinishCanBeReplaced(t *testing.T) {
	o := newOperator(t)
	o.register(o.agent(`echo "Please log in"`))
	o.install()
	o.await("retry")
	o.sees("Please log in")
	o.click("retry", o.agent(finishes))
	o.finish()
}

func TestAnInterruptedSetUpResumesWithTheSameApp(t *testing.T) {
	o := newOperator(t)
	o.register(o.agent(finishes))
	if _, err := Run(o.ctx, Options{Home: o.home, Out: io.Discard, Listen: "127.0.0.1:0", Admin: "127.0.0.1:0", APIURL: o.gh.APIURL}); err == nil {
		t.Error("a second set-up ran on the same home")
	}
	o.interrupt()
	if _, err := o.result(); !errors.Is(err, context.Canceled) || files.Exists(o.home.ConfigFile()) {
		t.Fatalf("got %v, or a config", err)
	}
	o.start()
	o.await("install")
	o.gh.Apps()[0].Install("acme") // as an owner does from another browser
	if cfg, apps := o.finish(), o.gh.Apps(); len(apps) != 1 || cfg.GitHub.AppID != apps[0].ID {
		t.Errorf("App %d of %d", cfg.GitHub.AppID, len(apps))
	}
}

func TestWrongChoicesAreAllNamedAndKept(t *testing.T) {
	o := newOperator(t)
	o.click("continue", fields("org", "a/b", "label", " ", "name", "kept", "via", config.ViaWebhook, "public_url", "example.test", "agent", customAgent))
	for _, want := range []string{`"a/b" is not an organization`, "the label must", `"example.test" is not a web address`, "full path", `value="kept"`, `value="example.test"`} {
		o.sees(want)
	}
}

func TestOnlyTheOperatorsBrowserGetsIn(t *testing.T) {
	o := newOperator(t)
	origin := "http://" + o.at.Host
	for name, c := range map[string]struct {
		client        *http.Client
		method, path  string
		header, value string
		want          int
	}{
		"no key":       {http.DefaultClient, http.MethodGet, "/", "Accept", "*/*", http.StatusForbidden},
		"wrong key":    {http.DefaultClient, http.MethodGet, "/?key=x", "Accept", "*/*", http.StatusForbidden},
		"other origin": {o.browser, http.MethodPost, "/register", "Origin", "http://other.test", http.StatusForbidden},
		"other state":  {o.browser, http.MethodGet, "/registered?code=c&state=s", "Accept", "*/*", http.StatusUnprocessableEntity},
	} {
		req, err := http.NewRequestWithContext(o.ctx, c.method, origin+c.path, nil)
		o.must(err)
		req.Header.Set(c.header, c.value)
		if o.load(c.client.Do(req)); o.status != c.want {
			t.Errorf("%s: status %d", name, o.status)
		}
	}
	if calls := o.gh.Calls(); len(calls) > 0 {
		t.Errorf("GitHub was called: %v", calls)
	}
}

func TestEachKindOfGitHub(t *testing.T) {
	for _, c := range []struct{ site, org, api, form string }{
		{"github.com", "", "https://api.github.com", "https://github.com/settings/apps/new"},
		{"https://www.GitHub.com/acme", "acme", "https://api.github.com", "https://github.com/organizations/acme/settings/apps/new"},
		{"acme.ghe.com", "", "https://api.acme.ghe.com", "https://acme.ghe.com/settings/apps/new"},
		{"git.example.test:8443/", "", "https://git.example.test:8443/api/v3", "https://git.example.test:8443/settings/apps/new"},
	} {
		d := draft{APIURL: "https://other.test/api/v3", State: "S"}
		if err := d.chooseApp(fields("site", c.site, "org", c.org, "name", "n", "label", "l", "no_issue_links", "on")); err != nil {
			t.Fatal(err)
		}
		form, err := d.handoff("http://localhost:1")
		if err != nil || d.APIURL != c.api || form.Action != c.form+"?state=S" || strings.Contains(form.Manifest, "sub_issues") {
			t.Errorf("%s: %s, %+v, %v", c.site, d.APIURL, form, err)
		}
	}
}
