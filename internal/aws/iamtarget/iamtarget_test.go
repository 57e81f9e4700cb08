package iamtarget

import (
	"context"
	"slices"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/aws-sdk-go-v2/service/iam/types"
	"github.com/aws/smithy-go/middleware"

	"github.com/policylatch/policylatch/internal/core/attach"
)

func TestAHolderThatFellBetweenTwoPagesIsFoundByTheSecondReading(t *testing.T) {
	page := func(role string, more bool) *iam.ListEntitiesForPolicyOutput {
		return &iam.ListEntitiesForPolicyOutput{PolicyRoles: []types.PolicyRole{{RoleName: &role}}, IsTruncated: more, Marker: new("next")}
	}
	pages := []*iam.ListEntitiesForPolicyOutput{page("a", true), page("c", false), page("a", true), page("b", true), page("c", false)}
	answer := middleware.InitializeMiddlewareFunc("pages", func(context.Context, middleware.InitializeInput, middleware.InitializeHandler) (
		out middleware.InitializeOutput, _ middleware.Metadata, _ error,
	) {
		out.Result, pages = pages[0], pages[1:]
		return out, middleware.Metadata{}, nil
	})
	client := iam.New(iam.Options{APIOptions: []func(*middleware.Stack) error{
		func(stack *middleware.Stack) error { return stack.Initialize.Add(answer, middleware.Before) },
	}})

	holders, err := Adapter{Client: client}.Holders(t.Context(), "arn:aws:iam::aws:policy/ReadOnlyAccess")
	want := []attach.Target{{Kind: attach.Role, Name: "a"}, {Kind: attach.Role, Name: "c"}, {Kind: attach.Role, Name: "b"}}
	if err != nil || !slices.Equal(holders.Principals, want) {
		t.Errorf("got %v, %v", holders, err)
	}
}
