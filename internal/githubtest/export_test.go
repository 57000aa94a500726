package githubtest

// Routes lists what the stand-in serves.
func Routes() []string { return each(routes, func(r route) string { return r.template() }) }
