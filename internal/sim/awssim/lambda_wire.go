package awssim

import (
	"encoding/json"
	"maps"
)

func init() {
	handleREST("lambda", "Invoke", "POST /2015-03-31/functions/{}/invocations", serveInvoke)
	handleREST("lambda", "GetFunctionConfiguration", "GET /2015-03-31/functions/{}/configuration", describingFunction(configuration))
}

func serveInvoke(c *Cloud, req *request) (object, error) {
	f, err := c.Lambda.find(req.Resource)
	switch {
	case err != nil:
		return nil, err
	case req.header.Get("X-Amz-Invocation-Type") != "Event":
		return nil, req.unknown()
	case !json.Valid(req.body):
		return nil, fail("InvalidRequestContentException", "Could not parse request body into json.")
	}
	return nil, c.Lambda.enqueue(f.Name, req.body, req.from.depth)
}

func configuration(l *Lambda, f *function) (object, error) {
	return object{"FunctionName": f.Name, "FunctionArn": l.ARN(f.Name), "Timeout": int(f.Timeout.Seconds()), "State": "Active", "Role": f.Role,
		"Runtime": "provided.al2023", "Environment": object{"Variables": maps.Clone(f.Environment)}}, nil
}
