package awssim

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
)

// These reads show how functions and queues were registered, so they agree with how those behave.
func init() {
	handleREST("lambda", "GetFunctionEventInvokeConfig", "GET /2019-09-25/functions/{}/event-invoke-config", describingFunction(eventInvokeConfig))
	handleREST("lambda", "GetFunctionRecursionConfig", "GET /2024-08-31/functions/{}/recursion-config", describingFunction(func(_ *Lambda, f *function) (object, error) {
		return object{"RecursiveLoop": cmp.Or(f.RecursiveLoop, "Terminate")}, nil
	}))
	handleREST("lambda", "GetFunctionConcurrency", "GET /2019-09-30/functions/{}/concurrency", describingFunction(func(_ *Lambda, f *function) (object, error) {
		if f.Concurrency == 0 {
			return nil, nil
		}
		return object{"ReservedConcurrentExecutions": f.Concurrency}, nil
	}))
	handleREST("lambda", "GetAccountSettings", "GET /2016-08-19/account-settings", func(c *Cloud, _ *request) (object, error) {
		limit := cmp.Or(stateOf[Settings](c).AccountConcurrency, 1000)
		return object{"AccountLimit": object{"ConcurrentExecutions": limit, "UnreservedConcurrentExecutions": limit}}, nil
	})
	handleREST("lambda", "ListEventSourceMappings", "GET /2015-03-31/event-source-mappings", listMappings)
	handle("sqs", "GetQueueAttributes", queueAttributes)
}

func describingFunction(describe func(*Lambda, *function) (object, error)) operation {
	return func(c *Cloud, req *request) (object, error) {
		f, err := c.Lambda.find(req.Resource)
		if err != nil {
			return nil, err
		}
		return describe(c.Lambda, f)
	}
}

func eventInvokeConfig(l *Lambda, f *function) (object, error) {
	destination := f.OnFailure
	if destination == "" {
		return nil, fail("ResourceNotFoundException", "The function %s:$LATEST doesn't have an EventInvokeConfig", l.ARN(f.Name))
	}
	if to, err := l.find(destination); err == nil {
		destination = l.ARN(to.Name)
	}
	return object{
		"FunctionArn": l.ARN(f.Name) + ":$LATEST", "MaximumRetryAttempts": 2, "MaximumEventAgeInSeconds": int(f.MaxEventAge.Seconds()),
		"DestinationConfig": object{"OnSuccess": object{}, "OnFailure": object{"Destination": destination}},
	}, nil
}

func listMappings(c *Cloud, req *request) (object, error) {
	mappings := []object{}
	for _, url := range slices.Sorted(maps.Keys(c.SQS.queues)) {
		q := c.SQS.queues[url]
		if q.Function == "" || cmp.Or(req.query.Get("FunctionName"), q.Function) != q.Function || cmp.Or(req.query.Get("EventSourceArn"), q.arn) != q.arn {
			continue
		}
		mappings = append(mappings, object{
			"UUID": "00000000-0000-4000-8000-" + checksum(url)[:12], "EventSourceArn": q.arn, "FunctionArn": c.Lambda.ARN(q.Function),
			"State": cmp.Or(stateOf[Settings](c).MappingState, "Enabled"), "BatchSize": q.BatchSize,
			"MaximumBatchingWindowInSeconds": 0, "FunctionResponseTypes": []string{"ReportBatchItemFailures"},
		})
	}
	return object{"EventSourceMappings": mappings}, nil
}

func queueAttributes(c *Cloud, req *request) (object, error) {
	q := c.SQS.queues[req.Resource]
	if q == nil {
		return nil, fail("QueueDoesNotExist", "The specified queue does not exist.")
	}
	return object{"Attributes": object{
		"QueueArn": q.arn, "VisibilityTimeout": strconv.Itoa(int(q.VisibilityTimeout.Seconds())), "MessageRetentionPeriod": strconv.Itoa(int(q.Retention.Seconds())),
	}}, nil
}
