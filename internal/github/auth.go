package github

import (
	"context"
	"errors"
	"net/http"
	"sync"

	"github.com/bradleyfalzon/ghinstallation/v2"
	gogithub "github.com/google/go-github/v62/github"
)

// tokens signs an installation's requests. ghinstallation renews a token only
// by the clock, so one that GitHub refuses is dropped along with its minter.
type tokens struct {
	signer       ghinstallation.AppsTransport // a copy, since minting writes to it
	installation int64
	next         http.RoundTripper

	mu     sync.Mutex
	minter *ghinstallation.Transport
	last   string
}

// token returns the current token, or a new one if that is the refused one.
func (t *tokens) token(ctx context.Context, refused *string) (string, error) {
	t.mu.Lock()
	if t.minter == nil || refused != nil && *refused == t.last {
		signer := t.signer
		t.minter, t.last = ghinstallation.NewFromAppsTransport(&signer, t.installation), ""
		t.minter.InstallationTokenOptions = &gogithub.InstallationTokenOptions{} // or it sends null
	}
	minter := t.minter
	t.mu.Unlock()

	token, err := minter.Token(ctx)
	if err != nil {
		return "", signInError(err)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if minter == t.minter {
		t.last = token
	}
	return token, nil
}

func signInError(err error) *Error {
	var refusal *ghinstallation.HTTPError
	if errors.As(err, &refusal) && refusal.Response != nil {
		defer refusal.Response.Body.Close()
		err = gogithub.CheckResponse(refusal.Response)
	}
	e := describe("signing in as the App's installation", err)
	e.signIn = true
	return e
}

func (t *tokens) RoundTrip(req *http.Request) (*http.Response, error) {
	var refused *string
	for {
		token, err := t.token(req.Context(), refused)
		if err != nil {
			return nil, err
		}
		signed := req.Clone(req.Context())
		signed.Header.Set("Authorization", "Bearer "+token)
		if req.GetBody != nil {
			if signed.Body, err = req.GetBody(); err != nil {
				return nil, err
			}
		}
		resp, err := t.next.RoundTrip(signed)
		if err != nil || resp.StatusCode != http.StatusUnauthorized || refused != nil {
			return resp, err
		}
		resp.Body.Close()
		refused = &token
	}
}

// redirects makes following them safe. A request for another host goes there
// without a token, and a write to a renamed repository stays a write.
type redirects struct {
	origin     string
	other, api http.RoundTripper
}

func (r redirects) RoundTrip(req *http.Request) (*http.Response, error) {
	if origin(req.URL) != r.origin {
		return r.other.RoundTrip(req)
	}
	// The App's transport writes its token into the request that it is given.
	resp, err := r.api.RoundTrip(req.Clone(req.Context()))
	if err == nil && req.Method != http.MethodGet &&
		(resp.StatusCode == http.StatusMovedPermanently || resp.StatusCode == http.StatusFound) {
		resp.StatusCode = http.StatusTemporaryRedirect
	}
	return resp, err
}
