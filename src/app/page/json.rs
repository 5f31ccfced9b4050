//! JSON bodies and errors, in the form that the page expects.

use axum::Json;
use axum::body::Bytes;
use axum::extract::{FromRequest, Request};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use drawbridge_api::page::ErrorReply;
use drawbridge_model::Problem;
use serde::de::DeserializeOwned;
use serde_json::Value;

pub(super) const MAX_BODY_BYTES: usize = 64 * 1024;

pub(super) type Reply<T> = Result<Json<T>, ApiError>;

/// A JSON body. If it is faulty, that is reported like any other problem.
pub(super) struct Body<T>(pub T);

/// A problem, as an HTTP response.
pub(super) struct ApiError(Problem);

impl<T: DeserializeOwned, S: Send + Sync> FromRequest<S> for Body<T> {
    type Rejection = ApiError;

    async fn from_request(request: Request, state: &S) -> Result<Self, ApiError> {
        let bytes = Bytes::from_request(request, state).await.map_err(|_| {
            let limit = MAX_BODY_BYTES / 1024;
            Problem::BadArguments(format!("That is over {limit} KiB. Paste less, and try again."))
        })?;
        // Going through a `Value` keeps a line and column, which mean nothing to the person, out of errors.
        let parsed = serde_json::from_slice::<Value>(&bytes).and_then(serde_json::from_value);
        parsed.map(Self).map_err(|error| Problem::BadArguments(error.to_string()).into())
    }
}

impl From<Problem> for ApiError {
    fn from(problem: Problem) -> Self {
        Self(problem)
    }
}

impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        let status = match self.0 {
            Problem::SignedOut => StatusCode::UNAUTHORIZED,
            Problem::WrongPassphrase
            | Problem::PasskeyExists
            | Problem::WrongRecoveryCode
            | Problem::TouchSpent
            | Problem::TouchRejected => StatusCode::FORBIDDEN,
            Problem::LockedOut(_) => StatusCode::TOO_MANY_REQUESTS,
            Problem::UnknownRequest => StatusCode::NOT_FOUND,
            Problem::Storage(_) | Problem::Stopped => StatusCode::INTERNAL_SERVER_ERROR,
            _ => StatusCode::BAD_REQUEST,
        };
        (status, Json(ErrorReply { error: self.0.into() })).into_response()
    }
}
