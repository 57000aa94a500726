package setup

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"drover"
	"drover/internal/config"
	"drover/internal/github"
)

const callTimeout = 30 * time.Second

// handoff is the form with which the browser asks GitHub for an App.
type handoff struct {
	Action      string
	Manifest    string
	Permissions map[string]string
}

// handoff sends the browser back to origin, which is not the port's own address behind `ssh -L`.
func (d draft) handoff(origin string) (handoff, error) {
	host, err := github.ParseHost(d.APIURL)
	if err != nil {
		return handoff{}, err
	}
	manifest, owner := drover.AppManifest(), ""
	if d.NoIssueLinks {
		manifest = manifest.WithoutIssueLinks()
	}
	if manifest.Name = d.Name; d.Org != "" {
		owner = "/organizations/" + d.Org
	}
	text, err := json.Marshal(struct {
		drover.Manifest
		URL      string        `json:"url"`
		Hook     github.Object `json:"hook_attributes"`
		Redirect string        `json:"redirect_url"`
		Setup    string        `json:"setup_url"`
	}{manifest, host.Web + "/" + d.Org, github.Object{"url": d.HookURL, "active": true}, origin + "/registered", origin + "/"})
	return handoff{host.Web + owner + "/settings/apps/new?state=" + d.State, string(text), manifest.Permissions}, err
}

// register trades GitHub's one-time code for the new App's credentials, and stores them.
func (d *draft) register(ctx context.Context, home config.Home, code string) error {
	// The answer is the only copy of the key, so a closed tab must not cut it off.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), callTimeout)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, d.APIURL+"/app-manifests/"+url.PathEscape(code)+"/conversions", nil)
	if err != nil {
		return err
	}
	req.Header.Set("Accept", "application/vnd.github+json")
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return fmt.Errorf("cannot reach GitHub, so reload this page within the hour: %w", errors.Unwrap(err)) // the URL has the code
	}
	defer resp.Body.Close()
	var app struct {
		ID     int64
		PEM    string
		Secret string `json:"webhook_secret"`
		Owner  github.User
	}
	if err := json.NewDecoder(resp.Body).Decode(&app); err != nil || resp.StatusCode != http.StatusCreated {
		return fmt.Errorf("GitHub answered %s for the new App's key: reload this page, or else delete the App on GitHub and create it again", resp.Status)
	}
	d.AppID, d.Owner = app.ID, app.Owner.Login
	names := config.Defaults(home).GitHub
	return errors.Join(
		writePrivate(home.Path(names.PrivateKeyFile), []byte(app.PEM)),
		writePrivate(home.Path(names.WebhookSecretFile), []byte(cmp.Or(app.Secret, rand.Text())+"\n")),
	)
}
