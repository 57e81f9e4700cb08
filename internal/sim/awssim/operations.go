package awssim

import (
	"errors"
	"net/http"
	"net/url"
	"reflect"
	"strings"
)

// operation serves one call, with the Cloud's mutex held, once the call is
// authorised and not throttled. Its result is written in the call's protocol.
type operation func(c *Cloud, req *request) (object, error)

// route is the method and path of an operation of a REST API.
type route struct {
	method, service, operation string
	segments                   []string
}

// Both are filled before main starts, and only read afterwards.
var (
	operations = map[string]operation{} // by "service:Operation"
	routes     []route
)

// handle adds an operation to every Cloud, from an init function. A service is
// named as it signs its requests: iam, sso, sts, organizations and so on.
func handle(service, name string, serve operation) {
	if operations[service+":"+name] != nil {
		panic("awssim: two handlers for " + service + ":" + name)
	}
	operations[service+":"+name] = serve
}

// handleREST is handle for a REST API. In a pattern such as
// "GET /2015-03-31/functions/{}/configuration", {} becomes the call's Resource.
func handleREST(service, name, pattern string, serve operation) {
	method, path, _ := strings.Cut(pattern, " ")
	routes = append(routes, route{method, service, name, strings.Split(strings.Trim(path, "/"), "/")})
	handle(service, name, serve)
}

// findRoute returns the route that a request takes, and the resource in its path.
func findRoute(r *http.Request) (found route, resource string, ok bool) {
	segments := strings.Split(strings.Trim(r.URL.Path, "/"), "/")
	for _, candidate := range routes {
		resource, ok = "", candidate.method == r.Method && len(candidate.segments) == len(segments)
		for i := 0; ok && i < len(segments); i++ {
			if candidate.segments[i] == "{}" {
				resource = segments[i]
			} else {
				ok = candidate.segments[i] == segments[i]
			}
		}
		if ok {
			return candidate, resource, true
		}
	}
	return route{}, "", false
}

// stateOf returns the Cloud's one value of a type, for a service that has no
// field of its own. It starts as the zero value. The mutex is held.
func stateOf[T any](c *Cloud) *T {
	key := reflect.TypeFor[T]()
	if c.states[key] == nil {
		c.states[key] = new(T)
	}
	return c.states[key].(*T)
}

// Request is a call as a handler outside this package sees it.
type Request struct {
	Call
	Region string
	Form   url.Values     // of the query protocol: IAM, STS and CloudFormation
	Fields map[string]any // of a JSON body
}

// ErrPass is what a handler returns to leave a call to the operation that is built in.
var ErrPass = errors.New("awssim: passed on")

// Handle makes serve answer an operation on this Cloud, in place of any that is
// built in. It runs without the Cloud's mutex, so it may call the Cloud, and calls
// may overlap. It fails with an *Error. In a result of the query protocol, a
// structure is a map[string]any and a list is a []map[string]any or a []string.
func (c *Cloud) Handle(service, operation string, serve func(Request) (map[string]any, error)) {
	c.mu.Lock()
	defer c.unlock()
	c.handlers[service+":"+operation] = serve
}
