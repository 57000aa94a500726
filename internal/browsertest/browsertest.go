// Package browsertest drives a headless Chromium for tests of Drover's pages.
// If DROVER_SCREENSHOTS names a folder, Look saves screenshots there.
package browsertest

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
)

// patience ends a wait for something that does not come.
const patience = 90 * time.Second

// Browser is one tab. Its methods fail the test.
type Browser struct {
	t   *testing.T
	ctx context.Context
}

// Start opens a browser, or skips the test if chromium is not on PATH. A script's
// exception, and anything that a page's security policy blocks, fails the test.
func Start(t *testing.T) *Browser {
	t.Helper()
	program, err := exec.LookPath("chromium")
	if err != nil {
		t.Skip("this test needs chromium on PATH")
	}
	// chromedp gives it a new profile, and --no-sandbox only as root.
	ctx, stop := chromedp.NewExecAllocator(context.Background(), slices.Concat(chromedp.DefaultExecAllocatorOptions[:], []chromedp.ExecAllocatorOption{
		chromedp.ExecPath(program), chromedp.DisableGPU, chromedp.StartTimeout(patience),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost"),
	})...)
	ctx, closeTab := chromedp.NewContext(ctx)
	var listening sync.WaitGroup
	t.Cleanup(func() {
		closeTab()
		stop()
		listening.Wait()
	})
	console := chromedp.Console(ctx)
	listening.Go(func() {
		for m, err := range console {
			if err != nil {
				return
			}
			if m.IsException() || m.Source == "security" {
				t.Errorf("the browser says: %s", m)
			}
		}
	})
	b := &Browser{t, ctx}
	b.do("start", views[0].emulate())
	return b
}

func (b *Browser) do(what string, steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, patience)
	defer cancel()
	if err := chromedp.Do(ctx, steps...); err != nil {
		text, _ := chromedp.Run(b.ctx, chromedp.Evaluate[string]("location.href + '\\n' + document.body.innerText"))
		b.t.Fatalf("%s: %v, at %s", what, err, text)
	}
}

// retry tries until it succeeds, since a page may load itself anew at any moment.
func (b *Browser) retry(what string, try func(context.Context, *chromedp.Target) error) {
	b.t.Helper()
	b.do(what, chromedp.Func(func(ctx context.Context, tab *chromedp.Target) error {
		for {
			once, cancel := context.WithTimeout(ctx, patience/6)
			err := try(once, tab)
			cancel()
			if err == nil || ctx.Err() != nil {
				return err
			}
			time.Sleep(50 * time.Millisecond)
		}
	}))
}

// Open goes to an address.
func (b *Browser) Open(url string) {
	b.t.Helper()
	b.do("open "+url, chromedp.Navigate(url))
}

// Click clicks an element with the mouse, once it is visible.
func (b *Browser) Click(selector string) {
	b.t.Helper()
	b.Sees(selector, "")
	b.do("click "+selector, chromedp.Click(chromedp.CSS(selector)))
}

// Type presses keys in a field.
func (b *Browser) Type(selector, keys string) {
	b.t.Helper()
	b.do("type in "+selector, chromedp.SendKeys(chromedp.CSS(selector), keys))
}

// Set replaces the value of a field or a list.
func (b *Browser) Set(selector, value string) {
	b.t.Helper()
	b.Until(fmt.Sprintf("(document.querySelector(%q).value = %q) === %[2]q", selector, value))
}

// Value returns the first text, other than none, that some JavaScript gives.
func (b *Browser) Value(script string) (value string) {
	b.t.Helper()
	b.retry("wait for "+script, func(ctx context.Context, tab *chromedp.Target) (err error) {
		if value, err = chromedp.Evaluate[string](script)(ctx, tab); err == nil && value == "" {
			err = os.ErrDeadlineExceeded
		}
		return err
	})
	return value
}

// Until waits for some JavaScript to be true of a page that has loaded.
func (b *Browser) Until(script string) {
	b.t.Helper()
	b.Value("document.readyState === 'complete' && (" + script + ") ? 'true' : ''")
}

// Sees waits for a visible element that has some text.
func (b *Browser) Sees(selector, text string) {
	b.t.Helper()
	b.Until(fmt.Sprintf("[...document.querySelectorAll(%q)].some(e => e.checkVisibility() && e.textContent.includes(%q))", selector, text))
}

type view struct {
	name, scheme  string
	width, height int64
}

var views = []view{{"light", "light", 1280, 800}, {"dark", "dark", 1280, 800}, {"phone", "light", 390, 800}}

func (v view) emulate() chromedp.Action[chromedp.Void] {
	return chromedp.Steps(chromedp.EmulateViewport(v.width, v.height), chromedp.Func(func(ctx context.Context, _ *chromedp.Target) error {
		scheme := &emulation.MediaFeature{Name: "prefers-color-scheme", Value: v.scheme}
		_, err := chromedp.Call(ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{scheme}})
		return err
	}))
}

// Look checks that the page is no wider than the screen in each view, and may save it as NAME-VIEW.png.
func (b *Browser) Look(name string) {
	b.t.Helper()
	for _, v := range views {
		b.do("emulate "+v.name, v.emulate())
		if over := b.Value("String(document.documentElement.scrollWidth > innerWidth)"); over != "false" {
			b.t.Errorf("%s is wider than the screen in the %s view", name, v.name)
		}
		if dir := os.Getenv("DROVER_SCREENSHOTS"); dir != "" {
			b.retry("photograph "+name, func(ctx context.Context, tab *chromedp.Target) error {
				png, err := chromedp.FullScreenshot(100)(ctx, tab)
				if err != nil {
					return err
				}
				return os.WriteFile(filepath.Join(dir, name+"-"+v.name+".png"), png, 0o600)
			})
		}
	}
	b.do("emulate the first view", views[0].emulate())
}
