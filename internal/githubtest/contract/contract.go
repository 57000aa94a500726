// Package contract checks the calls that the GitHub stand-in recorded against
// GitHub's own OpenAPI description, so that a client and the stand-in cannot
// agree on something that GitHub does not.
//
// The description is generated/api.github.com.json in the npm package
// @octokit/openapi, and the variable GITHUB_OPENAPI names that file.
package contract

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"

	"drover/internal/githubtest"
)

// Variable is the environment variable that names the description's file.
const Variable = "GITHUB_OPENAPI"

// Check fails the test for each call that departs from the description. It
// skips the test if [Variable] is unset, so call it last or in a subtest.
func Check(t testing.TB, calls []githubtest.Call) {
	t.Helper()
	if os.Getenv(Variable) == "" {
		t.Skipf("set %s to generated/api.github.com.json of the npm package @octokit/openapi", Variable)
	}
	if err := Validate(t.Context(), calls); err != nil {
		t.Error(err)
	}
}

// description is loaded once, since that takes seconds.
var description = sync.OnceValues(func() (*openapi3.T, error) {
	doc, err := openapi3.NewLoader().LoadFromFile(os.Getenv(Variable))
	if err != nil {
		return nil, err
	}
	// The description has an installation's account be both a user and an enterprise. It is either.
	account := doc.Components.Schemas["installation"].Value.Properties["account"].Value
	account.AnyOf, account.AllOf = append(account.AnyOf, account.AllOf...), nil
	return doc, nil
})

// Validate returns the first departure from the description for each route.
// GraphQL is not described there, and replies made by a fault are not judged.
func Validate(ctx context.Context, calls []githubtest.Call) error {
	if len(calls) == 0 {
		return errors.New("there are no calls to check")
	}
	doc, err := description()
	if err != nil {
		return fmt.Errorf("reading the file that %s names: %w", Variable, err)
	}
	var problems []error
	reported := map[string]bool{"POST /graphql": true}
	for _, call := range calls {
		if reported[call.Route] {
			continue
		}
		if err := validate(ctx, doc, call); err != nil {
			reported[call.Route] = call.Route != ""
			problems = append(problems, fmt.Errorf("%s (%d): %w", call, call.Status, err))
		}
	}
	return errors.Join(problems...)
}

func validate(ctx context.Context, doc *openapi3.T, call githubtest.Call) error {
	if call.Header == nil {
		return errors.New("the record has no bodies: turn off DropBodies")
	}
	_, template, _ := strings.Cut(call.Route, " ")
	item := doc.Paths.Value(template)
	if item == nil || item.GetOperation(call.Method) == nil {
		return errors.New("the stand-in or the description has no such operation")
	}
	operation := item.GetOperation(call.Method)
	request, err := http.NewRequestWithContext(ctx, call.Method, call.Path+"?"+call.Query, bytes.NewReader(call.Request))
	if err != nil {
		return err
	}
	request.Header = call.Header.Clone()
	for name := range request.URL.Query() {
		if operation.Parameters.GetByInAndName(openapi3.ParameterInQuery, name) == nil {
			return fmt.Errorf("there is no parameter %q", name)
		}
	}

	options := &openapi3filter.Options{
		AuthenticationFunc:  openapi3filter.NoopAuthenticationFunc,
		SkipSettingDefaults: true,
		ExcludeRequestBody:  len(call.Request) == 0 && (operation.RequestBody == nil || !operation.RequestBody.Value.Required),
		// The description leaves out most errors, such as 401.
		IncludeResponseStatus: call.Status < http.StatusMultipleChoices,
	}
	options.WithCustomSchemaErrorFunc(func(err *openapi3.SchemaError) string {
		return "/" + strings.Join(err.JSONPointer(), "/") + ": " + err.Reason
	})
	input := &openapi3filter.RequestValidationInput{
		Request: request, PathParams: call.Params, Options: options,
		Route: &routers.Route{Spec: doc, Path: template, PathItem: item, Method: call.Method, Operation: operation},
	}
	// The root of a repository is asked for with an empty path, which OpenAPI cannot express.
	if path, ok := call.Params["path"]; ok && path == "" {
		input.PathParams = maps.Clone(call.Params)
		input.PathParams["path"] = "/"
	}
	if err := openapi3filter.ValidateRequest(ctx, input); err != nil {
		return err
	}
	if call.Faulted || call.ReplyHeader.Get("Content-Type") == "application/vnd.github.raw" {
		return nil
	}
	reply := &openapi3filter.ResponseValidationInput{
		RequestValidationInput: input, Status: call.Status, Header: call.ReplyHeader, Options: options,
	}
	return openapi3filter.ValidateResponse(ctx, reply.SetBodyBytes(call.Reply))
}
