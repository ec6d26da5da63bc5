"""The views of a site that `startproject` made, before its quickstart."""

from django.contrib import auth
from django.http import JsonResponse
from django.urls import path


def login(request, number):
    auth.login(request, auth.get_user_model().objects.create(pk=number, username=number))
    return JsonResponse({})


urlpatterns = [path("login/<int:number>", login), path("api/search", lambda _: JsonResponse({}))]
