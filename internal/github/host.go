package github

import (
	"cmp"
	"fmt"
	"net/url"
	"strings"
)

// Host holds the addresses of one GitHub, with no trailing slashes.
type Host struct {
	API, GraphQL, Web string

	origin string // the API's scheme, host and port
	domain string // the web site's host name
}

// ParseHost derives a GitHub's addresses from its REST API's:
// https://api.github.com (the default), https://api.NAME.ghe.com, or
// https://HOST/api/v3 for Enterprise Server.
func ParseHost(apiURL string) (Host, error) {
	u, err := url.Parse(strings.TrimRight(cmp.Or(apiURL, "https://api.github.com"), "/"))
	if err != nil || u.Host == "" || u.Scheme != "https" && u.Scheme != "http" {
		return Host{}, fmt.Errorf("%q is not the address of a GitHub API, such as https://api.github.com or https://HOST/api/v3", apiURL)
	}
	h := Host{API: u.String(), origin: origin(u)}
	if server, ok := strings.CutSuffix(h.API, "/api/v3"); ok {
		h.GraphQL, h.Web, h.domain = server+"/api/graphql", server, u.Hostname()
		return h, nil
	}
	h.GraphQL = h.API + "/graphql"
	u.Host = strings.TrimPrefix(u.Host, "api.")
	h.Web, h.domain = u.String(), u.Hostname()
	return h, nil
}

func origin(u *url.URL) string { return strings.ToLower(u.Scheme + "://" + u.Host) }
