package facts

import (
	"context"
	"fmt"
	"html"
	"net/http"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

	"drover/internal/taskfile"
	"drover/internal/text"
)

const (
	maxImages     = 8
	maxImageBytes = 5 << 20
)

var imageLink = regexp.MustCompile(`(?i)!\[[^\]]*\]\(\s*<?([^\s)>]+)|<img\s(?:[^>]*\s)?src\s*=\s*["']?([^\s"'>]+)`)

// imageLinks returns the addresses of the images in Markdown or HTML.
func imageLinks(body string) []string {
	var links []string
	for _, m := range imageLink.FindAllStringSubmatch(text.Visible(body), -1) {
		links = append(links, html.UnescapeString(m[1]+m[2]))
	}
	return links
}

// images downloads attachments. A private repository's are readable only by the
// signed addresses in the rendered text. An image is never worth failing for.
func (r *Reader) images(ctx context.Context, links []string, rendered string) []taskfile.Image {
	links = latest(links, func(link string) (string, int64) { return link, 0 })
	signed := imageLinks(rendered)
	images := make([]taskfile.Image, min(len(links), 2*maxImages))
	var wg sync.WaitGroup
	for i := range images {
		image := &images[i]
		if image.URL = links[i]; i >= maxImages {
			image.Problem = fmt.Sprintf("only the first %d images are read", maxImages)
			continue
		}
		address := image.URL
		if at := slices.IndexFunc(signed, func(s string) bool { return strings.Contains(s, path.Base(image.URL)) }); at >= 0 {
			address = signed[at]
		}
		wg.Go(func() {
			data, err := r.GitHub.Download(ctx, address, maxImageBytes, r.isAttachment)
			switch {
			case err != nil:
				image.Problem = err.Error()
			case !strings.HasPrefix(http.DetectContentType(data), "image/"):
				image.Problem = "it is not an image that an agent can read"
			default:
				image.Data = data
			}
		})
	}
	wg.Wait()
	return images
}

var attachmentStore = regexp.MustCompile(`^((private-)?user-images\.githubusercontent\.com|github-production-user-asset-6210df\.s3\.amazonaws\.com)$`)

// isAttachment keeps an issue's text from choosing what the host connects to.
func (r *Reader) isAttachment(address string) bool {
	u, err := url.Parse(address)
	if err != nil {
		return false
	}
	web := r.GitHub.Host.Web
	if u.Scheme+"://"+u.Host == web || u.Scheme+"://"+strings.TrimPrefix(u.Host, "media.") == web {
		clean := path.Clean(u.Path)
		return strings.Contains(clean, "/assets/") || strings.Contains(clean, "/files/")
	}
	return u.Scheme == "https" && attachmentStore.MatchString(u.Host)
}
