package setup

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"drover/internal/agentcli"
	"drover/internal/config"
	"drover/internal/github"
	"drover/internal/registration"
)

// GitHub's limits, in characters.
const (
	maxAppName = 34
	maxLabel   = 50
)

var accountName = regexp.MustCompile(`^[\w-]*$`)

// field returns a form's value without the space that comes with pasting.
func field(form url.Values, name string) string { return strings.TrimSpace(form.Get(name)) }

// The choose functions keep even a wrong value, so that the form can show it again.

func (d *draft) chooseApp(form url.Values) error {
	d.Org, d.Name, d.Label = strings.TrimPrefix(field(form, "org"), "@"), field(form, "name"), field(form, "label")
	d.NoIssueLinks = form.Has("no_issue_links")
	var errs []error
	if site := field(form, "site"); site != d.Site() {
		if api, err := apiURL(site); err != nil {
			errs = append(errs, err)
		} else {
			d.APIURL = api
		}
	}
	if !accountName.MatchString(d.Org) {
		errs = append(errs, fmt.Errorf("%q is not an organization's name as its address has it", d.Org))
	}
	if n := utf8.RuneCountInString(d.Name); n == 0 || n > maxAppName {
		errs = append(errs, fmt.Errorf("the App's name must have 1 to %d characters", maxAppName))
	}
	if n := utf8.RuneCountInString(d.Label); n == 0 || n > maxLabel {
		errs = append(errs, fmt.Errorf("the label must have 1 to %d characters", maxLabel))
	}
	return errors.Join(errs...)
}

// Site is the GitHub's web address, as a person would type it.
func (d draft) Site() string {
	host, _ := github.ParseHost(d.APIURL)
	return strings.TrimPrefix(host.Web, "https://")
}

// apiURL returns the API of the GitHub that has a web address.
func apiURL(site string) (string, error) {
	if !strings.Contains(site, "://") {
		site = "https://" + site
	}
	u, err := url.Parse(site)
	if err != nil || u.Hostname() == "" || u.Scheme != "https" && u.Scheme != "http" {
		return "", fmt.Errorf("%q is not the address of a GitHub, such as github.com", site)
	}
	host := strings.ToLower(u.Host)
	if cloud := strings.TrimPrefix(strings.TrimPrefix(host, "www."), "api."); cloud == "github.com" || strings.HasSuffix(cloud, ".ghe.com") {
		return "https://api." + cloud, nil
	}
	return u.Scheme + "://" + host + "/api/v3", nil
}

func (m *machine) choose(form url.Values) error {
	*m = machine{Agent: field(form, "agent"), Backend: field(form, "backend"), Sandbox: !form.Has("no_sandbox")}
	if m.Backend != "herdr" && m.Backend != "local" {
		return errors.New("choose where agents run")
	}
	if m.Agent == customAgent {
		if m.Program = field(form, "program"); !filepath.IsAbs(m.Program) {
			return errors.New("give the full path of your agent's program")
		}
	} else if !slices.Contains(agentcli.Names(), m.Agent) {
		return errors.New("choose an agent")
	}
	return nil
}

// chooseEvents gets a smee channel from the service if the form names none.
func (d *draft) chooseEvents(ctx context.Context, form url.Values, smee string) (err error) {
	switch d.Via = field(form, "via"); d.Via {
	case config.ViaPoll:
		d.HookURL = registration.NowhereURL
		return nil
	case config.ViaSmee:
		if d.HookURL = field(form, "smee_url"); d.HookURL == "" {
			d.HookURL, err = newChannel(ctx, smee)
			return err
		}
		_, err = webAddress(d.HookURL)
		return err
	case config.ViaWebhook:
		d.HookURL = field(form, "public_url")
		u, err := webAddress(d.HookURL)
		if err != nil {
			return err
		}
		if isLocal(u.Hostname()) && strings.HasPrefix(d.APIURL, "https://api.") {
			return fmt.Errorf("GitHub cannot reach %s: give a tunnel's address, or choose another way to receive events", u.Hostname())
		}
		if strings.Trim(u.Path, "/") == "" {
			u.Path = "/webhook"
		}
		d.HookURL = u.String()
		return nil
	}
	return errors.New("choose a way to receive events")
}

func webAddress(address string) (*url.URL, error) {
	u, err := url.Parse(address)
	if err != nil || u.Hostname() == "" || u.Scheme != "https" && u.Scheme != "http" {
		return nil, fmt.Errorf("%q is not a web address that starts with https://", address)
	}
	return u, nil
}

func isLocal(host string) bool {
	ip, _ := netip.ParseAddr(host)
	return host == "localhost" || ip.IsLoopback() || ip.IsPrivate()
}

// newChannel reads the channel's address from the redirect that /new answers with.
func newChannel(ctx context.Context, smee string) (string, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, smee+"/new", nil)
	if err != nil {
		return "", err
	}
	client := http.Client{Timeout: callTimeout, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	resp, err := client.Do(req)
	if err != nil {
		return "", fmt.Errorf("cannot get a smee channel: %w", err)
	}
	defer resp.Body.Close()
	channel, err := resp.Location()
	if err != nil {
		return "", fmt.Errorf("cannot get a smee channel: %s answered %s", smee, resp.Status)
	}
	return channel.String(), nil
}
