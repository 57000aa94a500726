package api

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	_ "embed"
	"encoding/hex"
	"errors"
	"fmt"
	"html"
	"io/fs"
	"maps"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"strconv"
	"strings"
	"sync"
	"time"

	"drover/internal/config"
)

const (
	maxBody       = 1 << 20
	bodyTime      = 30 * time.Second
	minToken      = 16
	linkLife      = 5 * time.Minute
	sessionLife   = 7 * 24 * time.Hour
	sessionCookie = "drover_session"
)

// ReadToken returns a home's admin token.
func ReadToken(home config.Home) (string, error) {
	data, err := os.ReadFile(home.AdminToken())
	if err != nil {
		return "", err
	}
	token := strings.TrimSpace(strings.TrimPrefix(string(data), "\ufeff"))
	if len(token) < minToken {
		return "", fmt.Errorf("%s holds fewer than %d characters: delete it, and drover serve makes a new one", home.AdminToken(), minToken)
	}
	return token, nil
}

// EnsureToken is ReadToken, but makes a token if there is none. The caller holds the home's lock.
func EnsureToken(home config.Home) (string, error) {
	token, err := ReadToken(home)
	if errors.Is(err, fs.ErrNotExist) {
		token = rand.Text()
		err = os.WriteFile(home.AdminToken(), []byte(token+"\n"), 0o600)
	}
	return token, err
}

// Guard protects the whole admin port, which listens on addr. Agents share the
// host's network, so even a request from loopback needs the token, or the cookie
// that a browser gets from a login link.
func Guard(token, addr string, next http.Handler) http.Handler {
	host, _, _ := net.SplitHostPort(addr)
	g := &guard{token: token, host: host, next: http.MaxBytesHandler(next, maxBody), links: map[string]time.Time{}}
	return http.NewCrossOriginProtection().Handler(g)
}

type guard struct {
	token, host string
	next        http.Handler

	mu    sync.Mutex
	links map[string]time.Time // the codes of unused login links, and when they expire
}

func (g *guard) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("X-Frame-Options", "DENY")
	w.Header().Set("Referrer-Policy", "same-origin")
	switch {
	case !g.knownHost(r.Host):
		refuse(w, http.StatusForbidden, "the admin port answers only to localhost and to the address that drover.yaml gives it")
	case !sameOrigin(r):
		refuse(w, http.StatusForbidden, "the admin port takes no requests from other origins")
	case r.Method == http.MethodGet && r.URL.Path == "/login":
		g.login(w, r)
	case r.Method == http.MethodPost && r.URL.Path == "/api/login" && g.hasToken(r):
		g.newLink(w)
	case !g.hasToken(r) && !g.hasSession(r):
		w.Header().Set("WWW-Authenticate", "Bearer")
		if strings.Contains(r.Header.Get("Accept"), "text/html") {
			askToSignIn(w, "This browser is not signed in.")
		} else {
			refuse(w, http.StatusUnauthorized, "send the home's admin.token as a bearer token, or in a browser open the link that `drover dashboard` prints")
		}
	case r.ContentLength > maxBody:
		refuse(w, http.StatusRequestEntityTooLarge, "the request is over 1 MiB")
	default:
		if r.ContentLength != 0 {
			_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(bodyTime))
		}
		g.next.ServeHTTP(w, r)
	}
}

// knownHost defeats DNS rebinding, which needs a name that someone else controls.
func (g *guard) knownHost(hostport string) bool {
	host := (&url.URL{Host: hostport}).Hostname()
	if strings.EqualFold(host, "localhost") || host != "" && strings.EqualFold(host, g.host) {
		return true
	}
	ip, err := netip.ParseAddr(host)
	return err == nil && (ip.IsLoopback() || everyInterface(g.host))
}

func everyInterface(host string) bool { return host == "" || net.ParseIP(host).IsUnspecified() }

// sameOrigin holds for reads too, unlike net/http's protection.
func sameOrigin(r *http.Request) bool {
	origin := r.Header.Get("Origin")
	return origin == "" || origin == "http://"+r.Host || origin == "https://"+r.Host
}

func (g *guard) hasToken(r *http.Request) bool {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	return token != "" && strings.EqualFold(scheme, "Bearer") && hmac.Equal([]byte(token), []byte(g.token))
}

// session returns a cookie's value. It is signed with the token and does not
// reveal it, so it outlives a restart and dies with the token.
func (g *guard) session(expires int64) string {
	mac := hmac.New(sha256.New, []byte(g.token))
	fmt.Fprint(mac, "session until ", expires)
	return fmt.Sprintf("%d.%s", expires, hex.EncodeToString(mac.Sum(nil)))
}

func (g *guard) hasSession(r *http.Request) bool {
	cookie, err := r.Cookie(sessionCookie)
	if err != nil || g.token == "" {
		return false
	}
	until, _, _ := strings.Cut(cookie.Value, ".")
	expires, err := strconv.ParseInt(until, 10, 64)
	return err == nil && time.Now().Unix() < expires && hmac.Equal([]byte(cookie.Value), []byte(g.session(expires)))
}

type loginLink struct {
	Path string `json:"path"`
}

func (g *guard) newLink(w http.ResponseWriter) {
	code, now := rand.Text(), time.Now()
	g.mu.Lock()
	maps.DeleteFunc(g.links, func(_ string, expires time.Time) bool { return now.After(expires) })
	g.links[code] = now.Add(linkLife)
	g.mu.Unlock()
	respond(w, http.StatusOK, loginLink{"/login?code=" + code})
}

func (g *guard) login(w http.ResponseWriter, r *http.Request) {
	code := r.URL.Query().Get("code")
	g.mu.Lock()
	expires := g.links[code]
	delete(g.links, code)
	g.mu.Unlock()
	if time.Now().Before(expires) {
		http.SetCookie(w, &http.Cookie{
			Name: sessionCookie, Value: g.session(time.Now().Add(sessionLife).Unix()), Path: "/",
			MaxAge: int(sessionLife.Seconds()), HttpOnly: true, SameSite: http.SameSiteLaxMode,
		})
	} else if !g.hasSession(r) {
		askToSignIn(w, "This link was used already, or has expired.")
		return
	}
	http.Redirect(w, r, "/", http.StatusSeeOther)
}

// signInPage carries its own style, since the dashboard's files are behind the guard too.
//
//go:embed signin.html
var signInPage string

func askToSignIn(w http.ResponseWriter, why string) {
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.Header().Set("Content-Security-Policy", "default-src 'none'; style-src 'unsafe-inline'")
	w.WriteHeader(http.StatusUnauthorized)
	fmt.Fprintf(w, signInPage, html.EscapeString(why))
}
