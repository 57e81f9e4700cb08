package awssim

import (
	"bytes"
	"cmp"
	"encoding/json"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"time"
)

type object = map[string]any

// request is a parsed call.
type request struct {
	Call
	from   *process
	header http.Header
	uri    string
	region string
	body   []byte
	form   url.Values // the query protocol: IAM, STS and CloudFormation
	fields object     // a JSON body
	items  []itemCall // DynamoDB
	query  url.Values // the URL's own parameters, in a REST API
}

// queryServices tells the services of the query protocol apart by their API version.
var queryServices = map[string]string{"2010-05-08": "iam", "2010-05-15": "cloudformation", "2011-06-15": "sts"}

func parseRequest(p *process, r *http.Request) (*request, error) {
	req := &request{Call: Call{Caller: p.name}, from: p, header: r.Header.Clone(), uri: cmp.Or(r.RequestURI, r.URL.RequestURI())}
	if p.function != nil {
		req.Function = p.function.Name
	}
	_, req.region, req.Service = credentialScope(r)
	if r.Body != nil {
		var err error
		if req.body, err = io.ReadAll(r.Body); err != nil {
			return nil, err
		}
	}
	// A body that does not parse leaves its fields empty, which each service refuses.
	target, operation, _ := strings.Cut(r.Header.Get("X-Amz-Target"), ".")
	route, resource, isREST := findRoute(r)
	switch {
	case target == "SWBExternalService":
		_ = json.Unmarshal(req.body, &req.fields)
		req.Service, req.Operation = "sso", operation
		req.Resource = strings.TrimSpace(text(req.fields, "PermissionSetArn") + text(req.fields, "ProvisionPermissionSetRequestId") + " " + ssoPolicy(req.fields))
		if strings.Contains(operation, "Assignment") || strings.HasSuffix(operation, "ToAccount") {
			req.Resource = joinFields(req.fields, "PermissionSetArn", "TargetId", "AccountId", "PrincipalId", "AccountAssignmentCreationRequestId", "AccountAssignmentDeletionRequestId")
		}
	case target == "AWSIdentityStore":
		_ = json.Unmarshal(req.body, &req.fields)
		_, name := soughtName(req.fields)
		req.Service, req.Operation = "identitystore", operation
		req.Resource = name + joinFields(req.fields, "GroupId", "UserId") + text(child(req.fields, "MemberId"), "UserId")
	case strings.HasPrefix(target, "AWSOrganizations"):
		_ = json.Unmarshal(req.body, &req.fields)
		req.Service, req.Operation, req.Resource = "organizations", operation, joinFields(req.fields, "ParentId", "ChildId", "AccountId", "OrganizationalUnitId")
	case strings.HasPrefix(target, "DynamoDB_"):
		req.Service, req.Operation = "dynamodb", operation
		req.parseDynamoDB()
	case target != "":
		_ = json.Unmarshal(req.body, &req.fields)
		// The delay tells apart messages that are sent together, so that they share no random draw.
		req.Operation, req.Resource = operation, strings.TrimSpace(text(req.fields, "QueueUrl")+" "+text(req.fields, "DelaySeconds"))
	case isREST:
		_ = json.Unmarshal(req.body, &req.fields)
		req.Service, req.Operation, req.Resource, req.query = route.service, route.operation, resource, r.URL.Query()
	case req.Service == "lambda":
		req.Operation = r.Method + " " + r.URL.Path
	case r.Method == http.MethodPut:
		req.Service, req.Operation, req.Resource = "s3", "PutObject", r.URL.Path
	default:
		req.form, _ = url.ParseQuery(string(req.body))
		get := req.form.Get
		req.Service, req.Operation = cmp.Or(queryServices[get("Version")], req.Service), get("Action")
		req.Resource = strings.TrimSpace(get("StackName") + get("RoleName") + get("UserName") + get("GroupName") + " " + get("PolicyArn") + get("PermissionsBoundary") + get("PolicyName"))
	}
	return req, nil
}

func text(fields object, key string) string {
	if value := fields[key]; value != nil {
		return fmt.Sprint(value)
	}
	return ""
}

func joinFields(fields object, keys ...string) string {
	var values []string
	for _, key := range keys {
		if value := text(fields, key); value != "" {
			values = append(values, value)
		}
	}
	return strings.Join(values, " ")
}

func child(fields object, key string) object {
	value, _ := fields[key].(object)
	return value
}

func (req *request) unknown() error {
	return fail("InvalidAction", "awssim does not simulate %s:%s", req.Service, req.Operation)
}

// serve applies a call and returns its reply and outcome.
func (c *Cloud) serve(req *request) (*httptest.ResponseRecorder, string) {
	result, err := c.dispatch(req)
	if errors.Is(err, errForDynamoDB) {
		return c.serveDynamoDB(req)
	}
	if err != nil {
		failure := &Error{Code: "InternalFailure", Message: err.Error()}
		errors.As(err, &failure)
		return req.errorReply(failure, 0), failure.Code
	}
	reply := httptest.NewRecorder()
	switch {
	case req.form != nil:
		reply.Header().Set("Content-Type", "text/xml")
		writeXML(reply.Body, req.Operation+"Response", object{req.Operation + "Result": result})
	case req.Operation == "Invoke":
		reply.WriteHeader(http.StatusAccepted)
	case req.Service != "s3":
		if result == nil {
			result = object{}
		}
		req.writeJSON(reply, http.StatusOK, result)
	}
	return reply, "ok"
}

// errForDynamoDB hands a call on to ddbsim, which writes its own reply.
var errForDynamoDB = errors.New("for DynamoDB")

func (c *Cloud) dispatch(req *request) (object, error) {
	c.mu.Lock()
	err := c.admit(req)
	outside := c.handlers[req.Service+":"+req.Operation]
	if err == nil && outside != nil {
		c.unlock()
		if result, err := outside(Request{req.Call, req.region, req.form, req.fields}); !errors.Is(err, ErrPass) {
			return result, err
		}
		c.mu.Lock()
	}
	defer c.unlock()
	if err != nil {
		return nil, err
	}
	if serve := operations[req.Service+":"+req.Operation]; serve != nil {
		return serve(c, req)
	}
	switch req.Service {
	case "s3":
		return nil, c.Bucket.put(req.Caller, req.uri, req.header.Get("Content-Type"), req.body)
	case "dynamodb":
		return nil, errForDynamoDB
	case "sso":
		return c.SSO.serve(req)
	case "identitystore":
		return c.Directory.serve(req)
	case "organizations":
		return c.Org.serve(req)
	case "iam":
		return c.IAM.serve(req)
	case "cloudformation":
		return c.Stacks.serve(req)
	}
	return nil, req.unknown()
}

// admit refuses a call that is not authorised, or is throttled.
func (c *Cloud) admit(req *request) error {
	if req.Service == "s3" {
		return nil // The URL's signature authorises it.
	}
	if err := c.authorise(req); err != nil {
		return err
	}
	if req.Service == "sso" {
		c.SSO.settle()
	}
	return c.throttle(req)
}

var statusOf = map[string]int{
	"NoSuchEntity": 404, "LimitExceeded": 409, "ConcurrentModification": 409, "DeleteConflict": 409,
	"AccessDenied": 403, "SignatureDoesNotMatch": 403, "TooManyRequestsException": 429, "SlowDown": 503,
	"ServiceUnavailable": 503, "ServiceFailure": 500, "InternalServerException": 500, "InternalServerError": 500,
	"ServiceException": 500, "InternalError": 500, "InternalFailure": 500,
	"lambda:ResourceNotFoundException": 404, "lambda:AccessDeniedException": 403, "sqs:AccessDeniedException": 403,
	"organizations:TooManyRequestsException": 400,
}

func (req *request) errorReply(e *Error, status int) *httptest.ResponseRecorder {
	reply := httptest.NewRecorder()
	status = cmp.Or(status, statusOf[req.Service+":"+e.Code], statusOf[e.Code], http.StatusBadRequest)
	if req.form == nil && req.Service != "s3" {
		reply.Header().Set("X-Amzn-Errortype", e.Code)
		body := object{"__type": e.Code, "message": e.Message, "Message": e.Message}
		if e.Reason != "" {
			body["Reason"] = e.Reason
		}
		if e.ResourceType != "" {
			body["ResourceType"] = e.ResourceType
		}
		if req.Service == "sqs" {
			// SQS also gives the code that it had in the query protocol, which SDKs prefer.
			old := map[string]string{"QueueDoesNotExist": "AWS.SimpleQueueService.NonExistentQueue", "AccessDeniedException": "AccessDenied"}[e.Code]
			reply.Header().Set("X-Amzn-Query-Error", cmp.Or(old, e.Code)+";Sender")
		}
		req.writeJSON(reply, status, body)
		return reply
	}
	reply.Header().Set("Content-Type", "text/xml")
	reply.WriteHeader(status)
	detail := object{"Code": e.Code, "Message": e.Message}
	if req.Service == "s3" {
		writeXML(reply.Body, "Error", detail)
	} else {
		writeXML(reply.Body, "ErrorResponse", object{"Error": detail, "RequestId": "simulated"})
	}
	return reply
}

func (req *request) writeJSON(reply *httptest.ResponseRecorder, status int, body object) {
	reply.Header().Set("Content-Type", cmp.Or(req.header.Get("Content-Type"), "application/json"))
	reply.WriteHeader(status)
	_ = json.NewEncoder(reply).Encode(body) // plain values, into memory
}

// writeXML encodes as the query protocol does, leaving out empty strings and zero times.
func writeXML(out *bytes.Buffer, name string, value any) {
	if t, ok := value.(time.Time); ok && t.IsZero() || value == "" {
		return
	}
	out.WriteString("<" + name + ">")
	switch value := value.(type) {
	case object:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			writeXML(out, key, value[key])
		}
	case []object:
		for _, member := range value {
			writeXML(out, "member", member)
		}
	case []string:
		for _, member := range value {
			writeXML(out, "member", member)
		}
	case time.Time:
		out.WriteString(value.UTC().Format("2006-01-02T15:04:05.999Z"))
	default:
		_ = xml.EscapeText(out, fmt.Append(nil, value))
	}
	out.WriteString("</" + name + ">")
}
