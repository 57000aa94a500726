package sandbox

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Tools is what a sandbox needs for the operator's toolchains to work in it.
type Tools struct {
	ReadOnly []string // for Spec.ReadOnly
	Hidden   []string // for Spec.Hidden: the operator's credentials and sockets
	Env      []string // PATH, locale, proxies, and where version managers live; never HOME
}

// managers keep toolchains behind shims, which look for them under HOME unless
// a variable says otherwise.
var managers = []struct {
	variable, folder string
	parts            []string // what is visible of it
}{
	{"RUSTUP_HOME", ".rustup", []string{"."}},
	{"PYENV_ROOT", ".pyenv", []string{"."}},
	{"RBENV_ROOT", ".rbenv", []string{"."}},
	{"NODENV_ROOT", ".nodenv", []string{"."}},
	{"GOENV_ROOT", ".goenv", []string{"."}},
	{"NVM_DIR", ".nvm", []string{"versions", "alias", "nvm.sh", "nvm-exec"}},
	{"VOLTA_HOME", ".volta", []string{"."}},
	{"ASDF_DATA_DIR", ".asdf", []string{"."}},
	{"MISE_DATA_DIR", ".local/share/mise", []string{"."}},
	{"SDKMAN_DIR", ".sdkman", []string{"candidates"}},
	{"UV_PYTHON_INSTALL_DIR", ".local/share/uv/python", []string{"."}},
	{"DOTNET_ROOT", ".dotnet", []string{"dotnet", "host", "packs", "sdk", "shared"}},
	{"HOMEBREW_PREFIX", "", []string{"Cellar", "opt", "lib", "include", "share", "etc/ca-certificates", "etc/openssl@3"}},
	{"GOROOT", "", []string{"."}},
	{"JAVA_HOME", "", []string{"."}},
	{"SSL_CERT_FILE", "", []string{"."}},
	{"SSL_CERT_DIR", "", []string{"."}},
	{"NODE_EXTRA_CA_CERTS", "", []string{"."}},
	{"REQUESTS_CA_BUNDLE", "", []string{"."}},
}

// passedVariables reach the sandbox as they are.
var passedVariables = []string{
	"LANG", "LC_ALL", "LC_CTYPE", "TZ", "USER", "LOGNAME",
	"HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "no_proxy",
	"GOTOOLCHAIN", "RUSTUP_TOOLCHAIN", "PYENV_VERSION", "RBENV_VERSION",
}

// credentials, relative to the home, are hidden in case a mount that the host
// adds would show them.
var credentials = []string{
	".ssh", ".gnupg", ".netrc", ".gitconfig", ".git-credentials", ".config/git", ".config/gh", ".config/herdr",
	".aws", ".azure", ".config/gcloud", ".kube", ".docker", ".npmrc", ".pypirc",
	".cargo/credentials", ".cargo/credentials.toml", ".local/share/keyrings",
	".claude", ".claude.json", ".codex/auth.json", ".gemini", ".local/share/opencode",
}

// installParts are the siblings of a bin folder that its programs load. The
// rest of the parent stays hidden: many tools keep a token beside their bin.
var installParts = []string{"lib", "lib64", "libexec", "include", "share", "ssl", "pyvenv.cfg"}

// wholeInstalls are files that mark a folder as nothing but an SDK: Go, a JDK, Maven.
var wholeInstalls = []string{"pkg/tool", "lib/jvm.cfg", "bin/m2.conf"}

// Toolchains finds the toolchains of the operator whose environment is given:
// the folders on PATH, the installations that they belong to or link into, and
// the version managers.
func Toolchains(environ []string) Tools {
	host := map[string]string{}
	for _, entry := range environ {
		name, value, _ := strings.Cut(entry, "=")
		host[name] = value
	}
	f := finder{home: resolve(host["HOME"])}
	f.addManagers(host)
	var path []string
	for _, dir := range filepath.SplitList(host["PATH"]) {
		// A relative entry would let the checkout supply the agent's own program.
		if filepath.IsAbs(dir) && !slices.Contains(path, dir) {
			path = append(path, dir)
			f.addInstall(filepath.Clean(dir))
		}
	}
	for _, dir := range path {
		f.addLinked(dir)
	}
	f.Env = append(f.Env, "PATH="+strings.Join(path, string(filepath.ListSeparator)))
	for _, name := range passedVariables {
		if value := host[name]; value != "" {
			f.Env = append(f.Env, name+"="+value)
		}
	}
	f.hideCredentials(host)
	return f.Tools
}

type finder struct {
	Tools
	home string
}

func (f *finder) addManagers(host map[string]string) {
	for _, m := range managers {
		root := host[m.variable]
		if root == "" && m.folder != "" && f.home != "" {
			root = filepath.Join(f.home, m.folder)
		}
		if !filepath.IsAbs(root) || resolve(root) == "" {
			continue
		}
		f.Env = append(f.Env, m.variable+"="+root)
		for _, part := range m.parts {
			f.show(filepath.Join(root, part))
		}
	}
}

// addInstall shows a folder of programs and what they load from beside it.
func (f *finder) addInstall(dir string) {
	f.show(dir)
	dir = resolve(dir)
	root := filepath.Dir(dir)
	if filepath.Base(dir) != "bin" || root == f.home {
		return
	}
	if slices.ContainsFunc(wholeInstalls, func(mark string) bool { return resolve(filepath.Join(root, mark)) != "" }) {
		f.show(root)
		return
	}
	for _, part := range installParts {
		f.show(filepath.Join(root, part))
	}
}

// addLinked shows what the links in a folder on PATH lead to, which is how npm,
// pipx and most installers publish a program.
func (f *finder) addLinked(dir string) {
	if dir = resolve(dir); dir == "/usr/bin" || dir == "/usr/sbin" {
		return // thousands of entries, which stay within the system
	}
	entries, _ := os.ReadDir(dir) // an unreadable folder offers no programs
	for _, entry := range entries {
		if entry.Type() != fs.ModeSymlink {
			continue
		}
		name := filepath.Join(dir, entry.Name())
		target := resolve(name)
		if info, err := os.Stat(target); err != nil || !info.Mode().IsRegular() || info.Mode()&0o111 == 0 {
			continue
		}
		if next, err := os.Readlink(name); err == nil && filepath.IsAbs(next) && next != target {
			f.show(next) // a link on the way, such as current/bin/tool
		}
		switch prefix, _, isPackage := strings.Cut(target, "/node_modules/"); {
		case f.shows(filepath.Dir(target)):
		case isPackage:
			f.show(prefix + "/node_modules")
		case filepath.Base(filepath.Dir(target)) == "bin":
			f.addInstall(filepath.Dir(target))
		default:
			f.show(target)
		}
	}
}

// show makes a path visible, unless it is missing or holds far more than tools.
func (f *finder) show(path string) {
	resolved := resolve(path)
	if resolved == "" || f.shows(path) && f.shows(resolved) {
		return
	}
	for _, private := range []string{f.home, f.home + "/.config", f.home + "/.local/share", "/tmp", "/run", "/var"} {
		if within(private, resolved) {
			return
		}
	}
	f.ReadOnly = append(f.ReadOnly, path)
}

func (f *finder) shows(path string) bool {
	holds := func(dir string) bool { return within(path, dir) }
	return slices.ContainsFunc(systemPaths, holds) || slices.ContainsFunc(f.ReadOnly, holds)
}

func (f *finder) hideCredentials(host map[string]string) {
	paths := []string{
		"/var/run/docker.sock", strings.TrimPrefix(host["DOCKER_HOST"], "unix://"),
		host["SSH_AUTH_SOCK"], host["HERDR_SOCKET_PATH"], host["XDG_RUNTIME_DIR"],
	}
	for _, name := range credentials {
		paths = append(paths, filepath.Join(f.home, name))
	}
	f.Hidden = slices.DeleteFunc(paths, func(path string) bool { return !filepath.IsAbs(path) })
}

// resolve returns the real path, or "" when there is nothing there.
func resolve(path string) string {
	resolved, err := filepath.EvalSymlinks(path)
	if err != nil || !filepath.IsAbs(resolved) {
		return ""
	}
	return resolved
}

// CacheEnv points package managers and build caches into dir, which the caller
// makes writable and keeps for one repository.
func CacheEnv(dir string) []string {
	var env []string
	for _, cache := range [][2]string{
		{"XDG_CACHE_HOME", "xdg"},
		{"GOPATH", "go"},
		{"GOCACHE", "go-build"},
		{"CARGO_HOME", "cargo"},
		{"npm_config_cache", "npm"},
		{"YARN_CACHE_FOLDER", "yarn"},
		{"COREPACK_HOME", "corepack"},
		{"BUN_INSTALL_CACHE_DIR", "bun"},
		{"PIP_CACHE_DIR", "pip"},
		{"UV_CACHE_DIR", "uv"},
		{"POETRY_CACHE_DIR", "poetry"},
		{"GRADLE_USER_HOME", "gradle"},
		{"NUGET_PACKAGES", "nuget"},
		{"COMPOSER_CACHE_DIR", "composer"},
	} {
		env = append(env, cache[0]+"="+filepath.Join(dir, cache[1]))
	}
	return env
}
