package facts

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"drover/internal/github"
	"drover/internal/githubtest"
)

func TestImages(t *testing.T) {
	const png = "\x89PNG\r\n\x1a\n"
	other := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		t.Errorf("an issue made the host fetch %s", r.URL)
	}))
	defer other.Close()
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch strings.TrimPrefix(r.URL.RequestURI(), "/user-attachments/assets/") {
		case "public", "private?jwt=a&b=c":
			fmt.Fprint(w, png)
		case "huge":
			fmt.Fprint(w, png, strings.Repeat("x", maxImageBytes))
		case "page":
			fmt.Fprint(w, "<html>")
		case "away":
			http.Redirect(w, r, other.URL+"/assets/x", http.StatusFound)
		default:
			http.NotFound(w, r)
		}
	}))
	defer site.Close()
	app, err := github.New(github.Options{Key: githubtest.New(t).CreateApp(githubtest.AppOptions{}).PrivateKey, APIURL: site.URL + "/api/v3"})
	if err != nil {
		t.Fatal(err)
	}
	expand := strings.NewReplacer("~", site.URL+"/user-attachments/assets", "OTHER", other.URL).Replace
	body := expand(`![a](~/public) <img width=9 src="~/private"> ![](~/huge) ![](~/page) ![](~/away) ![](OTHER/assets/x) ![](~/public) <!-- ![](~/hidden) -->`)
	images := New(Options{GitHub: app}).images(t.Context(), imageLinks(body), expand(`<p><img src="~/private?jwt=a&amp;b=c"></p>`))

	want := []string{"", "", "larger than", "not an image", "not stored on GitHub", "not stored on GitHub"}
	if len(images) != len(want) {
		t.Fatalf("%d images, want %d", len(images), len(want))
	}
	for i, image := range images {
		if !strings.Contains(image.Problem, want[i]) || (want[i] == "") != (string(image.Data) == png) {
			t.Errorf("%s: %d bytes, problem %q; want %q", image.URL, len(image.Data), image.Problem, want[i])
		}
	}
}
