package githubtest_test

import (
	"context"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	. "drover/internal/githubtest" //nolint:revive // the package under test
)

func TestJWT(t *testing.T) {
	w := newWorld(t)
	w.is(w.asApp(200, "GET /app").at("slug"), "drover")
	w.is(w.asApp(200, "GET /app/installations").at("*.account.login"), "[acme]")
	w.is(w.asApp(200, "GET ~/installation").at("id"), w.installation.ID)
	w.has(w.as(w.jwt(-time.Second), 401, "GET /app").body, "future time")
	w.has(w.as(w.jwt(time.Hour), 401, "GET /app").body, "too far")
	w.api(401, "GET /app")
	w.asApp(401, "GET ~")
}

func TestTokens(t *testing.T) {
	w := newWorld(t)
	other := w.gh.CreateRepo("acme/other", RepoOptions{})
	w.gh.CreateRepo("rival/secret", RepoOptions{})
	w.is(w.api(200, "GET /installation/repositories").at("repositories.*.name"), "[widgets other]")
	w.api(404, "GET /repos/rival/secret")

	const mint = "POST /app/installations/%d/access_tokens %s"
	w.asApp(422, mint, w.installation.ID, `{"permissions":{"workflows":"write"}}`)
	narrow := w.asApp(201, mint, w.installation.ID, `{"repositories":["widgets"],"permissions":{"issues":"read"}}`).at("token")
	w.as(narrow, 200, "GET ~/issues")
	w.as(narrow, 403, `POST ~/issues {"title":"x"}`)
	w.as(narrow, 404, "GET /repos/acme/other")
	w.as(narrow, 204, "DELETE /installation/token")
	w.as(narrow, 401, "GET ~")

	w.installation.SetPermission("issues", "")
	w.api(403, "GET ~/issues")
	w.installation.RemoveRepo(other)
	w.api(404, "GET /repos/acme/other")
	w.installation.Suspend()
	w.has(w.api(403, "GET ~").body, "suspended")
	w.is(w.asApp(200, "GET /app/installations/%d", w.installation.ID).at("suspended_by.login"), "acme")
	w.installation.Unsuspend()
	w.is(w.api(200, "GET /users/drover[bot]").at("type"), "Bot")
	w.gh.Advance(time.Hour)
	w.api(401, "GET ~")
}

func TestETagsAndRateLimits(t *testing.T) {
	w := newWorld(t)
	first := w.api(200, "GET ~/issues")
	etag := first.header.Get("ETag")
	unchanged := w.as(w.token, 304, "GET ~/issues", "If-None-Match", etag)
	w.is(unchanged.header.Get("X-RateLimit-Remaining"), first.header.Get("X-RateLimit-Remaining"))
	w.as(w.installation.Token(), 200, "GET ~/issues", "If-None-Match", etag)
	w.repo.OpenIssue("alice", "New", "")
	w.as(w.token, 200, "GET ~/issues", "If-None-Match", etag)

	w.installation.LimitCalls(1, time.Minute)
	w.api(200, "GET ~")
	w.is(w.api(403, "GET ~").header.Get("X-RateLimit-Remaining"), 0)
	w.gh.Advance(time.Minute)
	w.api(200, "GET ~")
}

func TestSecondaryLimits(t *testing.T) {
	w := newWorld(t, Options{SecondaryLimits: true})
	for range 80 {
		w.api(201, `POST ~/git/blobs {"content":"x"}`)
	}
	if w.api(403, `POST ~/git/blobs {"content":"x"}`).header.Get("Retry-After") == "" {
		t.Error("no Retry-After")
	}
	w.api(200, "GET ~")
}

func TestFaults(t *testing.T) {
	w := newWorld(t)
	issue := w.repo.OpenIssue("alice", "Old", "")
	const comment = `POST ~/issues/1/comments {"body":"hi"}`

	w.gh.Inject(Fault{On: "POST */comments", Status: 503, Times: 1})
	w.gh.Inject(Fault{On: "POST */comments", LoseReply: true, Times: 1})
	w.gh.Inject(Fault{On: "POST */comments", RetryAfter: time.Second, Status: 429, Skip: 1, Times: 1})
	w.api(503, comment)
	w.is(len(issue.Comments()), 0)
	w.api(502, comment)
	w.is(len(issue.Comments()), 1)
	w.api(201, comment)
	w.is(w.api(429, comment).header.Get("Retry-After"), 1)

	w.api(200, "GET ~/issues/1")
	issue.Edit("alice", "New", "")
	remove := w.gh.Inject(Fault{Stale: true})
	w.is(w.api(200, "GET ~/issues/1").at("title"), "Old")
	remove()
	w.gh.Inject(Fault{Times: 1, Latency: 5 * time.Millisecond, Before: func() { issue.Edit("alice", "Newer", "") }})
	w.is(w.api(200, "GET ~/issues/1").at("title"), "Newer")
	w.ok(w.gh.Wait(t.Context(), func() bool { return len(w.gh.Calls("GET */issues/1")) == 3 }))
	if slow := w.gh.Calls("GET */issues/1")[2]; slow.End.Sub(slow.Start) < 5*time.Millisecond {
		t.Error("the record lacks the latency")
	}

	ctx, giveUp := context.WithCancel(t.Context())
	w.gh.Inject(Fault{Times: 1, Hang: true, Before: giveUp})
	_, err := w.try(ctx, w.token, comment)
	w.has(err, "canceled")
	w.gh.Inject(Fault{Times: 1, Cut: true, LoseReply: true})
	_, err = w.try(t.Context(), w.token, comment)
	w.has(err, "EOF")
	w.is(len(issue.Comments()), 3)
	w.has(w.gh.Wait(ctx, func() bool { return false }), "canceled")
}

func TestWebhookFates(t *testing.T) {
	w := newWorld(t)
	w.app.Intercept(func(d Delivery) Fate {
		return map[string]Fate{"opened": {Drop: true}, "closed": {Copies: 2}, "reopened": {Vanish: true}}[d.Action]
	})
	issue := w.repo.OpenIssue("alice", "Bug", "")
	issue.Reopen("alice")
	issue.Close("alice")
	w.is(w.hooks(), "issues.closed issues.closed issues.closed")
	issue.Reopen("alice")
	w.is(w.hooks(), "")

	first := w.asApp(200, "GET /app/hook/deliveries?per_page=4")
	w.is(first.at("*.action"), "[reopened closed closed closed]")
	w.is(first.at("0.status"), "OK")
	rest := w.asApp(200, "GET %s", nextPage(w, first))
	w.is(rest.at("*.status"), "[failed to connect to host OK]")
	id := rest.at("0.id")
	w.is(len(id), 19)
	w.is(w.asApp(200, "GET /app/hook/deliveries/%s", id).at("request.payload.sender.login"), "alice")

	w.app.Hold()
	w.asApp(202, "POST /app/hook/deliveries/%s/attempts", id)
	issue.Lock("alice")
	w.is(w.hooks(), "")
	w.app.Release(slices.Reverse)
	w.is(w.hooks(), "issues.locked issues.opened")
	again := w.asApp(200, "GET /app/hook/deliveries")
	w.is(again.at("0.guid")+again.at("0.redelivery"), rest.at("0.guid")+"true")

	w.app.ExpireDeliveries()
	w.is(w.asApp(200, "GET /app/hook/deliveries").at("#"), 0)
}

func nextPage(w *world, a answer) string {
	link, _, _ := strings.Cut(a.header.Get("Link"), `>; rel="next"`)
	return strings.TrimPrefix(link, "<"+w.gh.APIURL)
}

func TestManifestFlow(t *testing.T) {
	w := newWorld(t)
	post := func(path string, form url.Values) answer {
		a, err := send(t.Context(), "POST", w.gh.URL+path, form.Encode(), "Content-Type", "application/x-www-form-urlencoded")
		w.ok(err)
		return a
	}
	const page = "/organizations/acme/settings/apps/new?state=s1"
	const manifest = `{"name":"Second","url":"https://example.com","redirect_url":"http://localhost/back","setup_url":"http://localhost/done",
		"hook_attributes":{"url":"https://hook.invalid/"},"default_events":["issues"],"default_permissions":{"issues":"write"}}`
	for old, bad := range map[string]string{"https://hook.invalid/": "http://localhost/", `["issues"]`: `["installation"]`} {
		w.is(post(page, url.Values{"manifest": {strings.Replace(manifest, old, bad, 1)}}).status, 422)
	}
	w.has(post(page, url.Values{"manifest": {manifest}}).body, `id="register"`)
	w.has(post(page, url.Values{"manifest": {manifest}, "name": {"Drover"}}).body, "already taken")
	back, err := url.Parse(post(page, url.Values{"manifest": {manifest}, "name": {"Second"}}).header.Get("Location"))
	w.ok(err)
	w.is(back.Query().Get("state"), "s1")

	convert := "POST /app-manifests/" + back.Query().Get("code") + "/conversions"
	second := w.gh.Apps()[1]
	w.is(w.as("", 201, convert).at("webhook_secret"), second.WebhookSecret)
	w.as("", 404, convert)
	w.has(post("/apps/second/installations/new", nil).header.Get("Location"), "/done?installation_id=")

	w.hooks()
	log := second.Deliveries()
	w.is([]string{log[0].Event, log[1].Event, log[1].Status}, "[ping installation failed to connect to host]")
}

func TestHookConfig(t *testing.T) {
	w := newWorld(t)
	local := w.asApp(200, "GET /app/hook/config").at("url")
	w.asApp(422, `PATCH /app/hook/config {"url":%q}`, local)
	w.asApp(200, `PATCH /app/hook/config {"url":"https://tunnel.invalid/webhook"}`)
	issue := w.repo.OpenIssue("alice", "Bug", "")
	w.is(w.hooks(), "")
	w.gh.Tunnel("https://tunnel.invalid", local)
	issue.Close("alice")
	w.is(w.hooks(), "issues.closed")
}
