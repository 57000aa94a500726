package githubtest

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/golang-jwt/jwt/v4"
)

// Permissions maps a permission's name to "read" or "write".
type Permissions map[string]string

func (p Permissions) allow(name, level string) bool {
	return p[name] == "write" || p[name] == level || name == "metadata" && level == "read"
}

// token is an installation access token.
type token struct {
	installation *Installation
	permissions  Permissions
	repos        []*Repo // all of the installation's if nil
	expires      time.Time
}

// reaches is true for a nil token too: routes that take a JWT check for themselves.
func (t *token) reaches(r *Repo) bool {
	return t == nil || t.installation.covers(r) && (t.repos == nil || slices.Contains(t.repos, r))
}

// may heeds withdrawn permissions at once. Added ones need a new token.
func (t *token) may(name, level string) bool {
	return t.permissions.allow(name, level) && t.installation.permissions.allow(name, level)
}

var (
	errBadCredentials = refuse(http.StatusUnauthorized, "Bad credentials")
	errSuspended      = refuse(http.StatusForbidden, "This installation has been suspended")
	errNotAccessible  = refuse(http.StatusForbidden, "Resource not accessible by integration")
)

func (c *call) authenticate(needs string) (err error) {
	scheme, credential, _ := strings.Cut(c.record.Header.Get("Authorization"), " ")
	switch {
	case needs == anyone:
		return nil
	case !strings.EqualFold(scheme, "bearer") && !strings.EqualFold(scheme, "token"):
		return refuse(http.StatusUnauthorized, "Requires authentication")
	case needs == appJWT:
		if c.app, err = c.s.verifyJWT(credential); err == nil {
			c.record.App = c.app.ID
		}
		return err
	}
	if c.token, err = c.s.verifyToken(credential); err != nil {
		return err
	}
	installation := c.token.installation
	c.app = installation.app
	c.record.App, c.record.Installation = c.app.ID, installation.ID
	return installation.quota.charge(c)
}

func (c *call) require(needs string) error {
	level := "write"
	if c.record.Method == http.MethodGet {
		level = "read"
	}
	names := strings.Split(needs, "|")
	if needs == appJWT || slices.ContainsFunc(names, func(name string) bool { return c.token.may(name, level) }) {
		return nil
	}
	c.header.Set("X-Accepted-GitHub-Permissions", strings.Join(names, "="+level+"; ")+"="+level)
	return errNotAccessible
}

func (s *Server) verifyToken(credential string) (*token, error) {
	t := s.tokens[credential]
	switch {
	case t == nil, !s.now().Before(t.expires), t.installation.removed:
		return nil, errBadCredentials
	case !t.installation.suspended.IsZero():
		return nil, errSuspended
	}
	return t, nil
}

func (s *Server) verifyJWT(credential string) (*App, error) {
	var app *App
	claims := jwt.MapClaims{}
	parser := jwt.NewParser(jwt.WithValidMethods([]string{"RS256"}), jwt.WithoutClaimsValidation(), jwt.WithJSONNumber())
	_, err := parser.ParseWithClaims(credential, claims, func(*jwt.Token) (any, error) {
		issuer := fmt.Sprint(claims["iss"])
		app = find(s.apps, func(a *App) bool { return issuer == strconv.FormatInt(a.ID, 10) || issuer == a.clientID() })
		if app == nil {
			return nil, errNotFound
		}
		return &appKey().PublicKey, nil
	})
	now, problem := s.now().Unix(), ""
	switch {
	case err != nil:
		problem = "A JSON web token could not be decoded"
	case !claims.VerifyIssuedAt(now, true):
		problem = "'Issued at' claim ('iat') must be an Integer representing the time that the assertion was issued"
	case !claims.VerifyExpiresAt(now, true):
		problem = "'Expiration time' claim ('exp') must be a numeric value representing the future time at which the assertion expires"
	case claims.VerifyExpiresAt(now+600, true):
		problem = "'Expiration time' claim ('exp') is too far in the future"
	default:
		return app, nil
	}
	return nil, refuse(http.StatusUnauthorized, "%s", problem)
}

// Token returns a fresh access token, as if the App had asked for one.
func (i *Installation) Token() string {
	defer i.app.s.change()()
	return i.issueToken(&token{permissions: i.permissions})
}

func (i *Installation) issueToken(t *token) string {
	secret := fmt.Sprintf("ghs_%d_%s.%s.%s", i.app.ID, rand.Text(), rand.Text(), rand.Text())
	t.installation, t.expires = i, i.app.s.now().Add(time.Hour)
	i.app.s.tokens[secret] = t
	return secret
}

// ExpireTokens ends every access token that has been issued, before its stated time.
func (s *Server) ExpireTokens() {
	defer s.change()()
	for _, t := range s.tokens {
		t.expires = s.now()
	}
}

// Tokens returns the access tokens issued and not revoked, for tests that look for leaks.
func (s *Server) Tokens() []string {
	defer s.read()()
	return slices.Sorted(maps.Keys(s.tokens))
}

func (c *call) createToken() (any, error) {
	var in struct {
		Repositories  []string
		RepositoryIDs []int64 `json:"repository_ids"`
		Permissions   Permissions
	}
	installation, err := c.installation()
	if err = cmp.Or(err, c.decode(&in)); err != nil {
		return nil, err
	}
	if !installation.suspended.IsZero() {
		return nil, errSuspended
	}
	t := &token{permissions: installation.permissions}
	for name, level := range in.Permissions {
		if !installation.permissions.allow(name, level) {
			return nil, refuse(http.StatusUnprocessableEntity, "The permissions requested are not granted to this installation.")
		}
		t.permissions = in.Permissions
	}
	t.repos = filter(installation.repos(), func(r *Repo) bool {
		return slices.Contains(in.RepositoryIDs, r.ID) || slices.Contains(in.Repositories, r.shortName())
	})
	if len(t.repos) < max(len(in.Repositories), len(in.RepositoryIDs)) {
		return nil, refuse(http.StatusUnprocessableEntity,
			"There is at least one repository that does not exist or is not accessible to the parent installation.")
	}
	secret := installation.issueToken(t)
	return obj{"token": secret, "expires_at": stamp(t.expires), "permissions": t.permissions}, nil
}

func (c *call) revokeToken() (any, error) {
	maps.DeleteFunc(c.s.tokens, func(_ string, t *token) bool { return t == c.token })
	return nil, nil
}
