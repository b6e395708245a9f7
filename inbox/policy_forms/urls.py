from django.urls import path

from inbox.policy_forms import table_rows

app_name = "policy_forms"
urlpatterns = [
    path("table-rows/", table_rows.suggest, name="rows"),
]
